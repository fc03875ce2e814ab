"""CTGAN or TVAE from the `ctgan` package, in a Python that has it and need not have JAX.

python rivals.py ctgan|tvae ROWS.npz SECONDS SEED SAMPLES.npz
"""

import contextlib
import sys
import time
import warnings

import ctgan
import numpy as np
import pandas as pd
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook


class OutOfTimeError(Exception):
    pass


def main(name: str, source: str, seconds: str, seed: str, out: str) -> None:
    """Train with the package's defaults for `seconds` of CPU, after its own preprocessing."""
    torch.set_num_threads(1)
    torch.manual_seed(int(seed))
    np.random.seed(int(seed))
    given = np.load(source)
    rows, coded = given["rows"], given["coded"].tolist()
    frame = pd.DataFrame(rows, columns=list(map(str, range(rows.shape[1]))))
    # It takes no missing cell, so each column with any gets a flag, as in SDV.
    gaps = frame.columns[frame.isna().any()]
    flags = frame[gaps].isna().add_suffix("?")
    frame = pd.concat([frame.fillna(frame.median()), flags], axis=1)
    started, updates = [], [0]

    def check(*_: object) -> None:
        started.append(started[0] if started else time.process_time())
        updates[0] += 1
        if time.process_time() - started[0] > float(seconds):
            raise OutOfTimeError

    register_optimizer_step_post_hook(check)
    model = {"ctgan": ctgan.CTGAN, "tvae": ctgan.TVAE}[name]()
    with contextlib.suppress(OutOfTimeError), warnings.catch_warnings(action="ignore"):
        model.fit(frame, [*map(str, coded), *flags.columns])
    samples = model.sample(int(given["n"]))
    for column in gaps:
        samples[column] = samples[column].mask(samples[f"{column}?"].astype(bool))
    epochs = updates[0] / (2 if name == "ctgan" else 1) / (len(rows) // 500)
    np.savez(out, samples=samples.iloc[:, : rows.shape[1]].to_numpy(float), epochs=round(epochs))


if __name__ == "__main__":
    main(*sys.argv[1:])
