"""The imported step in a user's own `scan`, against the trainer, in alternation.

    python -m experiments.speed.imported [CASE ...]

The cases are written as for `experiments.speed.shapes`.
"""

import statistics
import sys
import tempfile
from pathlib import Path

import madgan_jax as mg
from experiments.speed.measure import pace
from experiments.speed.shapes import Scanned, data_and_settings

CASES = ["columns=1,preset=madgan-gmm1d", "preset=madgan-stacked-mnist"]
ROUNDS, ROWS = 4, 5


def compare(case: str, scratch: Path) -> str:
    scanned, (data, settings) = Scanned(case), data_and_settings(case)
    steps = ROWS * scanned.steps
    settings |= {"steps": steps, "log_every": scanned.steps}
    settings |= {"sample_every": steps, "checkpoint_every": steps}
    imported, trainer = [], []
    for number in range(ROUNDS):
        imported.append(scanned.milliseconds())
        run = mg.train(data, scratch / str(number), progress=False, **settings)
        trainer.append(pace(run.path) * 1e3)
    cells = [", ".join(f"{ms:.3g}" for ms in times) for times in (imported, trainer)]
    ratio = statistics.median(imported) / statistics.median(trainer)
    return f"| `{case}` | {' | '.join(cells)} | {ratio:.2f} |"


if __name__ == "__main__":
    print("| case | imported, ms | trainer, ms | ratio |\n" + "| --- " * 4 + "|")
    for case in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as folder:
            print(compare(case, Path(folder)), flush=True)
