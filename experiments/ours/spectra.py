"""Gaussian fields and signals that are drawn from a known power spectrum."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import madgan_jax as mg
from experiments.harness import Experiment, Result, Trial
from madgan_jax.kinds.fields.scores import band_powers

EXAMPLES = 2_000


def field_power() -> np.ndarray:
    """32 x 32 x 5: power laws, from a rough channel to a smooth one."""
    k = np.hypot(*np.meshgrid(*[np.fft.fftfreq(32, 1 / 32)] * 2))[..., None]
    return (4 + k**2) ** (-np.linspace(2, 4, 5) / 2)


def signal_power() -> np.ndarray:
    """256 x 2: pink noise, with a resonance at another frequency in each channel."""
    k = np.abs(np.fft.fftfreq(256, 1 / 256))[:, None]
    return 1 / (4 + k) + np.exp(-np.square(k - [12, 40]) / 8)


def drawn(power: np.ndarray, n: int, seed: int = 0) -> np.ndarray:
    """White noise, filtered to that spectrum. Neighbouring channels share half of it."""
    white = np.random.default_rng(seed).normal(size=(n, *power.shape[:-1], power.shape[-1] + 1))
    white, axes = (white[..., 1:] + white[..., :-1]) / np.sqrt(2), range(1, power.ndim)
    return np.fft.ifftn(np.fft.fftn(white, axes=axes) * np.sqrt(power), axes=axes).real


def power_law_fields(trial: Trial) -> np.ndarray:
    return drawn(field_power(), trial.count(EXAMPLES)).astype(np.float32)


def resonant_signals(trial: Trial) -> np.ndarray:
    return drawn(signal_power(), trial.count(EXAMPLES)).astype(np.float32)


def true_bands(trial: Trial) -> np.ndarray:
    """What `band_powers` gives on average: that of one field whose spectrum is exactly the law."""
    power = {power_law_fields: field_power, resonant_signals: signal_power}[trial.spec]()
    return band_powers(np.fft.ifftn(np.sqrt(power), axes=range(power.ndim - 1), norm="ortho")[None])


def measure(trial: Trial, run: mg.Run) -> Result:
    def correlations(x: np.ndarray) -> np.ndarray:
        return np.corrcoef(x.reshape(-1, x.shape[-1]).T)

    def score(x: np.ndarray) -> dict[str, float]:
        decibels = 10 * np.log10(band_powers(x) / true_bands(trial))
        return {
            "spectrum_rms_db": float(np.sqrt(np.square(decibels).mean())),
            "spectrum_worst_db": float(np.abs(decibels).max()),
            "correlation_error": float(np.abs(correlations(x) - correlations(trial.data)).max()),
            # An offset or a pattern that all samples share would also have power.
            "shared_share": float(np.square(x.mean(0)).mean() / np.square(x).mean()),
        }

    n = trial.count(EXAMPLES // 2)
    return {"scores": score(run.sample(n)), "floor": score(trial.data[:n])}


def draw(trial: Trial, run: mg.Run, path: Path) -> None:
    """The last channel of real examples above samples, and all channels' spectra."""
    samples, figure = run.sample(trial.count(500)), Figure((9, 3), layout="constrained")
    plots = figure.subplot_mosaic("abcss;defss")
    for name, x in zip("abcdef", [*trial.data[:3, ..., -1], *samples[:3, ..., -1]], strict=True):
        plots[name].imshow(x) if x.ndim == 2 else plots[name].plot(x, linewidth=0.7)
        plots[name].set(xticks=[], yticks=[], ylabel={"a": "real", "d": "samples"}.get(name))
    plots["s"].semilogy(true_bands(trial), color="0.6")
    plots["s"].semilogy(band_powers(samples), ".")
    plots["s"].set(xlabel="half octave", title="power: the law (lines), samples (dots)")
    figure.savefig(path, dpi=80)


ARMS = {
    "fields": {"data": power_law_fields, "steps": 800},
    "signals": {"data": resonant_signals, "steps": 800},
}

EXPERIMENT = Experiment(__file__, ARMS, measure, draw=draw)


if __name__ == "__main__":
    EXPERIMENT.main()
