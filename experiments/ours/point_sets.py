"""Points and tables to judge a method on: functions from a seed to training and test rows."""

from collections.abc import Callable

import numpy as np
from sklearn import datasets

from experiments.harness import Trial

Split = tuple[np.ndarray, np.ndarray]
Draw = Callable[[np.random.RandomState, int], np.ndarray]

UNEVEN_SHARES = np.array([0.4, 0.25, 0.15, 0.1, 0.05, 0.03, 0.015, 0.005])


def uneven_centres(columns: int) -> np.ndarray:
    return np.random.RandomState(columns).uniform(-10, 10, (len(UNEVEN_SHARES), columns))


def _uneven(columns: int) -> Draw:
    def draw(random: np.random.RandomState, n: int) -> np.ndarray:
        modes = random.choice(len(UNEVEN_SHARES), n, p=UNEVEN_SHARES)
        deviations = np.linspace(0.3, 0.05, len(UNEVEN_SHARES))[modes, None]
        return uneven_centres(columns)[modes] + deviations * random.randn(n, columns)

    return draw


def _spiral(random: np.random.RandomState, n: int) -> np.ndarray:
    angle = 4 * np.pi * np.sqrt(random.rand(n, 1))
    return angle * np.hstack([np.cos(angle), np.sin(angle)]) + 0.15 * random.randn(n, 2)


def _checkerboard(random: np.random.RandomState, n: int) -> np.ndarray:
    x = random.uniform(0, 4, n)
    return np.stack([x, random.rand(n) + 2 * random.randint(2, size=n) + np.floor(x) % 2], 1)


def _student(random: np.random.RandomState, n: int) -> np.ndarray:
    mixing = np.random.RandomState(0).randn(8, 8)
    return random.randn(n, 8) @ mixing / np.sqrt(random.chisquare(2, (n, 1)) / 2)


def _survey(random: np.random.RandomState, n: int) -> np.ndarray:
    """Ages, incomes, counts, flags and a column that is mostly zero, which depend on each other."""
    age = 18 + np.rint(62 * random.beta(2, 3, n))
    works = random.rand(n) < np.where(age < 65, 0.8, 0.1)
    income = (works * np.exp(9 + age / 40 + 0.6 * random.randn(n))).round(2)
    children = random.poisson(np.clip((age - 18) / 15, 0, 2))
    spending = (5_000 + 0.4 * income + 2_000 * children) * random.gamma(9, 1 / 9, n)
    rating = np.clip(np.rint(3 + works - 0.3 * children + random.randn(n)), 1, 5)
    others = [rating, random.beta(0.5 + works, 2), np.full(n, 2024.0), age * random.rand(n)]
    return np.stack([age, works, income, children, spending, *others], 1)


def _manifold(random: np.random.RandomState, n: int) -> np.ndarray:
    fixed = np.random.RandomState(0)
    bent = np.tanh(random.randn(n, 4) @ fixed.randn(4, 32)) @ fixed.randn(32, 32) / 4
    return bent + 0.1 * random.randn(n, 32)


def _drawn(draw: Draw) -> Callable[[int], Split]:
    return lambda seed: tuple(np.split(draw(np.random.RandomState(seed), 25_000), [20_000]))


def _real(load: Callable[..., tuple[np.ndarray, np.ndarray]]) -> Callable[[int], Split]:
    def split(seed: int) -> Split:
        rows = np.random.RandomState(seed).permutation(load(return_X_y=True)[0])
        return tuple(np.split(rows, [len(rows) * 2 // 3]))

    return split


SETS: dict[str, Callable[[int], Split]] = {
    "uneven-2": _drawn(_uneven(2)),
    "uneven-8": _drawn(_uneven(8)),
    "moons": _drawn(lambda r, n: datasets.make_moons(n, noise=0.05, random_state=r)[0]),
    "spiral": _drawn(_spiral),
    "swiss-roll": _drawn(lambda r, n: datasets.make_swiss_roll(n, noise=0.1, random_state=r)[0]),
    "checkerboard": _drawn(_checkerboard),
    "simplex-6": _drawn(lambda r, n: r.dirichlet(np.linspace(0.5, 3, 6), n)),
    "student-8": _drawn(_student),
    "survey-9": _drawn(_survey),
    "manifold-32": _drawn(_manifold),
    "iris": _real(datasets.load_iris),
    "wine": _real(datasets.load_wine),
    "diabetes": _real(datasets.load_diabetes),
    "breast-cancer": _real(datasets.load_breast_cancer),
    "digits": _real(datasets.load_digits),
}


def point_set(trial: Trial) -> np.ndarray:
    """As the data of an arm that is named after a set."""
    return SETS[trial.arm](trial.seed)[0]
