"""A DCGAN in PyTorch that trains for a set time, scored as `ours.photos` scores the default.

python -m experiments.dcgan DATA --minutes 20 [--size N] [--width N] [--rate X]

Beyond the published one, it has the hinge loss, an EMA, and a learning rate that decays to 0.
"""

import argparse
import copy
import itertools
import json
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn

import madgan_jax as mg
from experiments.harness.experiment import RESULTS
from experiments.harness.views import save_images
from experiments.ours.photos import EXTRACTOR, SAMPLES
from madgan_jax.metrics.extractors import load_extractor
from madgan_jax.nets.dcgan import dcgan_widths
from madgan_jax.tasks.image_scores import score_blocks

_LATENT, _BATCH, _EMA = 128, 16, 0.998


def networks(shape: tuple[int, ...], width: int) -> tuple[nn.Module, nn.Module]:
    """For square images whose side is a power of two. The discriminator scores 4x4 patches."""
    widths = dcgan_widths(shape, width)
    up: list[nn.Module] = [nn.Linear(_LATENT, 16 * widths[-1]), nn.Unflatten(1, (-1, 4, 4))]
    down: list[nn.Module] = []
    levels = list(itertools.pairwise([shape[2], *widths]))
    for fine, coarse in reversed(levels):
        up += [nn.BatchNorm2d(coarse), nn.ReLU(), nn.ConvTranspose2d(coarse, fine, 4, 2, 1)]
    for level, (fine, coarse) in enumerate(levels):
        norm = nn.BatchNorm2d(coarse) if level else nn.Identity()
        down += [nn.Conv2d(fine, coarse, 4, 2, 1), norm, nn.LeakyReLU(0.2)]
    g, d = nn.Sequential(*up, nn.Tanh()), nn.Sequential(*down, nn.Conv2d(widths[-1], 1, 1))
    return g.to(memory_format=torch.channels_last), d.to(memory_format=torch.channels_last)


def train(images: np.ndarray, width: int, rate: float, seconds: float) -> tuple[nn.Module, int]:
    """The generator's EMA, and the number of steps."""
    g, d = networks(images.shape[1:], width)
    average, data = copy.deepcopy(g).eval(), torch.tensor(images).permute(0, 3, 1, 2)
    optimizers = [
        torch.optim.Adam(net.parameters(), rate, (0.0, 0.99), fused=True) for net in (g, d)
    ]
    steps, end = 0, time.monotonic() + seconds

    def descend(optimizer: torch.optim.Optimizer, loss: torch.Tensor) -> None:
        (group,) = optimizer.param_groups
        group["lr"] = rate * min(1, 2 * left / seconds)
        optimizer.zero_grad()
        loss.backward(inputs=group["params"])
        optimizer.step()

    while (left := end - time.monotonic()) > 0:
        real = data[torch.randint(len(data), (_BATCH,))] / 127.5 - 1
        fake = g(torch.randn(_BATCH, _LATENT))
        descend(optimizers[1], ((1 - d(real)).relu() + (1 + d(fake.detach())).relu()).mean())
        descend(optimizers[0], -d(fake).mean())
        for old, new in zip(average.state_dict().values(), g.state_dict().values(), strict=True):
            if old.is_floating_point():
                old.lerp_(new, 1 - min(_EMA, steps / (steps + 10)))
        steps += 1
    return average, steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--minutes", type=float, required=True)
    parser.add_argument("--size", type=int)
    parser.add_argument("--width", type=int, default=32)
    parser.add_argument("--rate", type=float, default=1e-3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--results", type=Path, default=RESULTS / "dcgan")
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    dataset = mg.data.load(options.data, options.size)
    g, steps = train(dataset.examples[:], options.width, options.rate, 60 * options.minutes)
    with torch.no_grad():
        samples = g(torch.randn(SAMPLES, _LATENT)).permute(0, 2, 3, 1).numpy()
    samples = np.rint(127.5 * samples + 127.5).astype(np.uint8)
    result = {name: getattr(options, name) for name in ("minutes", "width", "rate", "seed")}
    result |= {"steps": steps, "threads": torch.get_num_threads()}
    result |= score_blocks([samples], dataset, load_extractor(EXTRACTOR))
    options.results.mkdir(parents=True, exist_ok=True)
    (options.results / f"{options.data.stem}.json").write_text(json.dumps(result) + "\n")
    save_images(options.results / f"{options.data.stem}.png", np.split(samples[:32], 4))
    print(json.dumps(result))


if __name__ == "__main__":
    main()
