"""MAD-GAN's step on pairs in PyTorch: a U-Net with fused heads, and a patch discriminator."""

import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from experiments.speed.torch_steps import Model, Trainer

_MULTIPLES = (1, 2, 4, 8, 8, 8, 8, 8)


def _norm(width: int, wanted: bool) -> nn.Module:
    """Instance norm as a group norm, which stays channels-last."""
    return nn.GroupNorm(width, width) if wanted else nn.Identity()


class UNet(nn.Module):
    """For images of 256 pixels."""

    def __init__(self, width: int, inputs: int, outputs: int) -> None:
        super().__init__()
        widths, last = [width * n for n in _MULTIPLES], len(_MULTIPLES) - 1
        self.down = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(*pair, 4, 2, 1, bias=i in (0, last)), _norm(pair[1], 0 < i < last)
            )
            for i, pair in enumerate(itertools.pairwise([inputs, *widths]))
        )
        self.up = nn.ModuleList(
            nn.Sequential(
                nn.ConvTranspose2d(before * (2 if i else 1), after, 4, 2, 1, bias=False),
                _norm(after, True),
                nn.Dropout(0.5) if i < 3 else nn.Identity(),
            )
            for i, (before, after) in enumerate(itertools.pairwise(widths[::-1]))
        )
        self.heads = nn.ConvTranspose2d(2 * width, outputs, 4, 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for level, layer in enumerate(self.down):
            skips.append(x := layer(functional.leaky_relu(x, 0.2) if level else x))
        for layer, skip in zip(self.up, reversed(skips[:-1]), strict=True):
            x = torch.cat([layer(x.relu()), skip], 1)
        return self.heads(x.relu()).tanh()


class Translation(Trainer):
    """The discriminator has instance norm, so it sees all k + 1 sources as one batch."""

    batches = 1

    def __init__(self, model: Model, channels: int) -> None:
        super().__init__(model, channels // 2)
        widths, layers = [model["discriminator_width"] * n for n in _MULTIPLES[:4]], []
        for i, pair in enumerate(itertools.pairwise([channels, *widths])):
            layers += [nn.Conv2d(*pair, 4, 2 if i < 3 else 1, 1, bias=not i), _norm(pair[1], i > 0)]
            layers.append(nn.LeakyReLU(0.2, True))
        head = nn.Conv2d(widths[-1], model["generators"] + 1, 4, 1, 1)
        self.discriminator = nn.Sequential(*layers, head)
        self.to(memory_format=torch.channels_last)

    def make_generator(self, heads: int) -> nn.Module:
        return UNet(self.model["generator_width"], self.channels, heads * self.channels)

    def prepare(self, transform: Callable[[Any], Any]) -> None:
        self.optimizers = [
            self.adam(self.discriminator, "discriminator_rate"),
            self.adam(self.generator, "generator_rate"),
        ]
        self.losses = [transform(self.discriminator_loss), transform(self.generator_loss)]

    def log_probabilities(self, images: list[Tensor], condition: Tensor) -> Tensor:
        """`[source, batch, class, height, width]`."""
        pairs = torch.cat([torch.cat([image, condition], 1) for image in images])
        logits = self.discriminator(pairs.contiguous(memory_format=torch.channels_last))
        return logits.float().log_softmax(1).unflatten(0, (len(images), -1))

    def discriminator_loss(self, condition: Tensor, real: Tensor) -> Tensor:
        with torch.no_grad():
            fakes = self.generator(condition).split(self.channels, 1)
        return -self.log_probabilities([*fakes, real], condition).diagonal(dim1=0, dim2=2).mean()

    def generator_loss(self, condition: Tensor, real: Tensor) -> Tensor:
        fakes = list(self.generator(condition).split(self.channels, 1))
        fooling = -self.log_probabilities(fakes, condition)[:, :, -1].mean() * len(fakes)
        return fooling + self.model["l1"] * sum((fake - real).abs().mean() for fake in fakes)

    def step(self, batches: Tensor) -> Tensor:
        pair = [x.contiguous(memory_format=torch.channels_last) for x in batches[0].chunk(2, 1)]
        loss = self.descend(self.optimizers[0], self.losses[0], *pair)
        self.descend(self.optimizers[1], self.losses[1], *pair)
        return loss
