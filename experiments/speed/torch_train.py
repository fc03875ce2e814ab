"""Train in PyTorch as `madgan train` would, and leave the same `metrics.jsonl`.

    python -m experiments.speed.torch_train CONFIG DATA.npy OUT eager|compile|graph|compile+graph

"graph" replays the whole step as one CUDA graph.
"""

import contextlib
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torch._functorch.config
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from experiments.speed.torch_defaults import Autoregressive, Instance
from experiments.speed.torch_steps import Cesgan, Madgan
from experiments.speed.torch_translation import Translation


class _NoModules(contextlib.nullcontext):
    parents = frozenset({"Global"})


def as_graph(step: Callable[[Tensor], Tensor], example: Tensor) -> Callable[[Tensor], Tensor]:
    """Capture `step` once, after the warm-up on a side stream that capturing requires."""
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(side):
        for _ in range(3):
            step(example)
    torch.cuda.synchronize()
    with torch.cuda.graph(graph):
        loss = step(example)

    def replay(indices: Tensor) -> Tensor:
        example.copy_(indices)
        graph.replay()
        return loss

    return replay


def main(config_path: str, data_path: str, out: str, mode: str) -> None:
    config = json.loads(Path(config_path).read_text())
    model, training = config["model"], config["training"]
    device = "cuda" if torch.cuda.is_available() else "cpu"
    # The same liberties that XLA takes on a GPU.
    torch.backends.cudnn.benchmark = torch.backends.cuda.matmul.allow_tf32 = True
    torch._functorch.config.donated_buffer = False

    data = torch.from_numpy(np.load(data_path)).to(device)
    kind = Cesgan if model["method"] == "cesgan" else Madgan
    kind = Translation if model["nets"] == "unet" else kind
    if loaded := {"instance": Instance, "autoregressive": Autoregressive}.get(model["method"]):
        trainer = loaded(model, np.load(Path(data_path).with_name("state.npz"))).to(device)
    else:
        trainer = kind(model, data.shape[-1]).to(device)
    trainer.prepare(torch.compile if "compile" in mode else lambda function: function)

    def step(indices: Tensor) -> Tensor:
        batches = data[indices]
        images = batches.ndim == 5
        return trainer.step(
            (batches / 127.5 - 1).permute(0, 1, 4, 2, 3) if images else batches.float()
        )

    def draw() -> Tensor:
        return torch.randint(len(data), (trainer.batches, training["batch_size"]), device=device)

    run = as_graph(step, draw()) if "graph" in mode else step
    Path(out).mkdir(parents=True)
    with Path(out, "metrics.jsonl").open("w") as log:
        for number in range(1, training["steps"] + 1):
            loss = run(draw())
            if number % training["log_every"] == 0:
                row = {"step": number, "discriminator_loss": loss.item(), "time": time.time()}
                print(json.dumps(row), file=log, flush=True)

    facts = {"version": torch.__version__}
    if device == "cuda":
        facts["device_bytes"] = torch.cuda.max_memory_allocated()
    if mode == "eager":
        counter = FlopCounterMode(display=False)
        # Its bookkeeping by module fails inside a gradient penalty, and only the total is needed.
        counter.mod_tracker = _NoModules()
        with counter:
            step(draw())
        facts["flops"] = counter.get_total_flops()
    print(json.dumps(facts))


if __name__ == "__main__":
    main(*sys.argv[1:])
