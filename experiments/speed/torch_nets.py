"""The presets' networks in PyTorch, channels-last, with parameters in the order of Flax's."""

import itertools

import torch
from torch import Tensor, nn


class Seed(nn.Module):
    """A dense layer's output as 4x4 images. The memory stays as it is, which is channels-last."""

    def forward(self, x: Tensor) -> Tensor:
        return x.view(len(x), 4, 4, -1).permute(0, 3, 1, 2)


class Flatten(nn.Module):
    """Images as vectors, again without moving memory."""

    def forward(self, x: Tensor) -> Tensor:
        return x.permute(0, 2, 3, 1).flatten(1)


class Down(nn.Conv2d):
    """Halves an image, padded as XLA's SAME pads it.

    For an odd kernel, the usual `padding=k // 2` puts the grid one pixel off XLA's. That costs the
    same and saves a copy, so only the comparison of results asks for `exact`.
    """

    def __init__(self, inputs: int, outputs: int, kernel: int, bias: bool, exact: bool) -> None:
        self.shifted = exact and kernel % 2 == 1
        padding = (kernel - 2) // 2 if self.shifted else (kernel - 1) // 2
        super().__init__(inputs, outputs, kernel, 2, padding, bias=bias)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(nn.functional.pad(x, (0, 1, 0, 1)) if self.shifted else x)


class Up(nn.ConvTranspose2d):
    """Doubles an image; `exact` as in `Down`."""

    def __init__(self, inputs: int, outputs: int, kernel: int, bias: bool, exact: bool) -> None:
        self.shifted = exact and kernel % 2 == 1
        padding = (kernel - 2) // 2 if self.shifted else (kernel - 1) // 2
        extra = 0 if self.shifted else kernel % 2
        super().__init__(inputs, outputs, kernel, 2, padding, extra, bias=bias)

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        x = super().forward(x)
        return x[..., :-1, :-1] if self.shifted else x


def generator(nets: str, width: int, latent: int, outputs: int, exact: bool = False) -> nn.Module:
    """A trunk and all heads as one layer, of `outputs` channels in all. Images have 32 pixels."""
    if nets == "mlp":
        hidden = [nn.Linear(latent, width), nn.ELU(), nn.Linear(width, width), nn.ELU()]
        return nn.Sequential(*hidden, nn.Linear(width, outputs))
    kernel = {"small": 3, "dcgan": 4, "ct-small": 5}[nets]
    widths = [width * n for n in ([8, 4, 2, 1] if nets == "small" else [4, 2, 1])]
    layers = [nn.Linear(latent, 16 * widths[0], bias=False), Seed()]
    layers += [nn.BatchNorm2d(widths[0]), nn.ReLU(True)]
    for before, after in itertools.pairwise(widths):
        layers += [Up(before, after, kernel, False, exact), nn.BatchNorm2d(after), nn.ReLU(True)]
    small = nets == "small"
    head = nn.Conv2d(width, outputs, 3, 1, 1) if small else Up(width, outputs, kernel, True, exact)
    return nn.Sequential(*layers, head, nn.Tanh()).to(memory_format=torch.channels_last)


def body(
    nets: str, width: int, channels: int, normalize: bool, dropout: float, exact: bool = False
) -> tuple[nn.Module, int]:
    """A discriminator without its head, and the number of its features."""
    if nets == "mlp":
        hidden = [nn.Linear(channels, width), nn.LeakyReLU(0.1, True)]
        return nn.Sequential(*hidden, nn.Linear(width, width), nn.LeakyReLU(0.1, True)), width
    kernel, leak = {"small": (3, 0.3), "dcgan": (4, 0.2), "ct-small": (5, 0.2)}[nets]
    layers: list[nn.Module] = []
    for level, pair in enumerate(itertools.pairwise([channels, width, 2 * width, 4 * width])):
        norm = normalize and level > 0
        layers += [Down(*pair, kernel, not norm, exact), *[nn.BatchNorm2d(pair[1])] * norm]
        layers += [nn.LeakyReLU(leak, True), *[nn.Dropout(dropout)] * (dropout > 0)]
    return nn.Sequential(*layers, Flatten()).to(memory_format=torch.channels_last), 64 * width
