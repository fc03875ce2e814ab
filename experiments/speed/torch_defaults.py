"""The default steps for photographs and mixed tables in PyTorch, from the arrays of a JAX state."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from experiments.speed.torch_steps import Model, Trainer

Maps = list[Tensor]


class Loaded(Trainer):
    """A step on the arrays of `state_arrays`, whose names begin with the group they belong to."""

    batches = 1

    def __init__(self, model: Model, arrays: Mapping[str, np.ndarray]) -> None:
        nn.Module.__init__(self)
        self.model, groups = model, {name: nn.ParameterDict() for name in ("g", "d", "fixed")}
        for name, array in arrays.items():
            group, _, own = name.partition("_")
            tensor = torch.tensor(array)
            if tensor.ndim == 4:  # A kernel from HWIO, or a vector of channels from NHWC.
                order = (3, 2, 0, 1) if own.endswith("kernel") else (0, 3, 1, 2)
                tensor = tensor.permute(order).contiguous(memory_format=torch.channels_last)
            groups[group][own] = nn.Parameter(tensor, group != "fixed")
        self.g, self.d, self.fixed = groups.values()

    def prepare(self, transform: Callable[[Any], Any]) -> None:
        """Make the optimisers and the EMA, and pass the forward passes through `transform`."""
        groups = {"generator_rate": self.g, "discriminator_rate": self.d}
        self.optimizers = [self.adam(group, rate) for rate, group in groups.items() if len(group)]
        self.optimizers[0].param_groups[0].update(
            weight_decay=self.model["weight_decay"], decoupled_weight_decay=True
        )
        self.average = [parameter.detach().clone() for parameter in self.g.values()]
        for name in self.passes:
            setattr(self, name, transform(getattr(self, name)))

    @torch.no_grad()
    def update_average(self) -> None:
        torch._foreach_lerp_(self.average, list(self.g.values()), 1 - self.model["average"])


class Instance(Loaded):
    """`instance` with shifts. The generator and the ResNet run once for both updates."""

    passes = ("meet", "discriminator_loss", "generator_loss")

    def generate(self, z: Tensor) -> Tensor:
        g, levels = self.g, sum(name.startswith("UpConv") for name in self.g)
        style = functional.leaky_relu(z @ g["Dense_0_kernel"] + g["Dense_0_bias"], 0.2)
        x = (z @ g["Dense_1_kernel"]).view(len(z), 4, 4, -1).permute(0, 3, 1, 2)
        for level in range(levels):
            x = functional.batch_norm(x, None, None, training=True)
            if level:
                maps = torch.tensordot(z, self.fixed[f"Noise_{level - 1}_maps"], 1)
                x = torch.addcmul(x, g[f"Noise_{level - 1}_strength"], maps[:, None])
            dense = f"Dense_{level + 2}_"
            scale, shift = (style @ g[dense + "kernel"] + g[dense + "bias"]).to(x).chunk(2, 1)
            x = torch.addcmul(shift[..., None, None], x, 1 + scale[..., None, None])
            kernel = 4 * functional.avg_pool2d(g[f"UpConv_{level}_kernel"], 2, 1, 1)
            kernel = kernel.flip(2, 3).transpose(0, 1)
            x = functional.conv_transpose2d(functional.leaky_relu(x, 0.2), kernel, None, 2, 1)
        return torch.tanh(x + g["bias"])

    def seen(self, images: Tensor) -> Maps:
        """The images, and the ResNet's three maps of them."""

        def layer(x: Tensor, name: str, stride: int = 1) -> Tensor:
            kernel, bias = self.fixed[f"{name}_kernel"], self.fixed[f"{name}_bias"]
            return functional.conv2d(x, kernel, bias, stride, kernel.shape[-1] // 2)

        x = layer(((images + 1) / 2 - self.fixed["mean"]) / self.fixed["deviation"], "conv1", 2)
        maps, x = [images], functional.max_pool2d(x, 3, 2, 1).relu()
        for stage in (1, 2, 3):
            for block in (0, 1):
                at, stride = f"layer{stage}_{block}_", 2 if stage > 1 and not block else 1
                hidden = layer(x, at + "conv1", stride).relu_()
                x = layer(x, at + "downsample_0", 2) if stride > 1 else x
                x = layer(hidden, at + "conv2").add_(x).relu_()
            maps.append(x)
        return maps

    def logits(self, maps: Maps, given: Tensor) -> Tensor:
        d, cells, number = self.d, [], 0
        for x in maps:
            halvings = max(0, int(math.log2(x.shape[-1] / 4)))
            for _ in range(max(2, halvings)):
                kernel = d[f"Conv_{number}_kernel"]
                x = functional.conv2d(
                    x, kernel, d.get(f"Conv_{number}_bias"), kernel.shape[-1] - 2, 1
                )
                if number:
                    norm = (d[f"BatchNorm_{number - 1}_{name}"] for name in ("scale", "bias"))
                    x = functional.batch_norm(x, None, None, *norm, training=True)
                x, number = functional.leaky_relu(x, 0.2), number + 1
            cells.append(x.flatten(2))
        outputs = torch.einsum("ncp,pck->npk", torch.cat(cells, 2), d["head"]).float()
        return (
            outputs[..., 0] + (outputs[..., 1:] * given[:, None]).sum(-1) / len(d["head"][0]) ** 0.5
        )

    def meet(self, real: Tensor, z: Tensor, makers: Tensor, offsets: Tensor) -> tuple[Any, ...]:
        """Both batches' maps, and each code behind a 1; all 0 for a draw from the prior."""
        fixed, size = self.fixed, self.model["options"]["instance_size"]
        real_maps = self.seen(_shifted(real, offsets))
        thumbnail = functional.adaptive_avg_pool2d(real, 8).permute(0, 2, 3, 1).flatten(1)
        described = torch.cat([thumbnail, real_maps[-1].float().mean((2, 3))], 1)
        code = ((described - fixed["encoder_mean"]) @ fixed["encoder_components"]).float()
        drawn = fixed["centre"][makers] + (fixed["axes"][makers] * z[:, None, :size]).sum(-1)
        turns = torch.arange(len(real) + 1, device=real.device)
        paired = (turns * self.model["options"]["prior_share"]).floor().diff()[:, None] == 0
        fake = self.generate(torch.cat([torch.where(paired, code, drawn), z[:, size:]], 1))
        given = paired * functional.pad(code, (1, 0), value=1)
        return real_maps, self.seen(_shifted(fake, offsets)), given

    def discriminator_loss(self, given: Tensor, real: Maps, fake: Maps) -> Tensor:
        on_fake = self.logits([x.detach() for x in fake], given)
        return ((1 - self.logits(real, given)).relu() + (1 + on_fake).relu()).mean()

    def generator_loss(self, given: Tensor, real: Maps, fake: Maps) -> Tensor:
        loss = -self.logits(fake, given).mean()
        for x, y in zip(real[1:], fake[1:], strict=True):
            variance = x.float().var((0, 2, 3), correction=0)
            errors = (y - x).float().square().mean((2, 3)) / (variance + 0.01 * variance.mean())
            loss += self.model["options"]["reconstruction"] * (given[:, :1] * errors).mean()
        return loss

    def step(self, batches: Tensor) -> Tensor:
        (real,), options = batches, self.model["options"]
        z = real.new_empty(len(real), options["instance_size"] + self.model["latent_size"])
        makers = torch.randint(self.model["generators"], (len(real),), device=real.device)
        offsets = real.new_empty(len(real), 2).uniform_(-1, 1) * options["shift"] * real.shape[-1]
        with self.autocast(real):
            *maps, given = self.meet(real, z.normal_(), makers, offsets.round().long())
        loss = self.descend(self.optimizers[1], self.discriminator_loss, given, *maps)
        self.descend(self.optimizers[0], self.generator_loss, given, *maps)
        self.update_average()
        return loss


class Autoregressive(Loaded):
    """The likelihood's step, with all columns at once and no discriminator."""

    passes = ("loss",)

    def loss(self, rows: Tensor) -> Tensor:
        g, fixed, ndtr = self.g, self.fixed, torch.special.ndtr
        scores = rows.T[fixed["columns"]].contiguous()
        before = torch.searchsorted(fixed["low"], scores, right=True)
        last = (before - 1).clamp(min=0)
        is_token = (before > 0) & (scores < fixed["high"].gather(1, last)) | (fixed["rest"] == 0)
        share = ndtr(scores) - fixed["below"].gather(1, before)
        value = torch.special.ndtri((share / fixed["rest"]).clamp(1e-5, 1 - 1e-5))
        value, token = torch.where(is_token, 0, value), torch.where(is_token, last, -1)

        hats = (1 - (ndtr(value * 0.8)[:, None] * 31 - fixed["hats"]).abs()).relu()
        learned = (g["tokens"] * fixed["trust"])[fixed["first"] + 8 + token].mT
        learned = learned + (g["hats"] * fixed["hat_gain"]) @ (hats * ~is_token[:, None])
        embedded = torch.cat([value[:, None], learned[:, 1:]], 1)
        parents = functional.pad(embedded, (0, 0, 0, 0, 0, 1))[fixed["parents"]]
        x = functional.silu(torch.baddbmm(g["first_bias"], g["first"], parents.flatten(1, 2)))
        x = x + functional.silu(torch.baddbmm(g["second_bias"], g["second"], x))
        means, log_scales = torch.baddbmm(g["moments_bias"], g["moments"], x).chunk(2, 1)
        means = means + fixed["centres"] + g["linear"][:, None] @ parents[:, :, 0]
        log_scales = functional.softplus(log_scales + fixed["widening"] + 5) - 5
        densities = -((value[:, None] - means) / log_scales.exp()).square() / 2 - log_scales

        kernel = (g["logits"] * fixed["trust"])[fixed["rows"]]
        logits = torch.baddbmm(g["logits_bias"][fixed["rows"]] + fixed["prior"], kernel, x)
        logits = logits.log_softmax(1)
        discrete = logits.gather(1, 8 + token[:, None])[:, 0]
        smooth = (logits[:, :8] + densities).logsumexp(1)
        return -torch.where(is_token, discrete, smooth).mean()

    def step(self, batches: Tensor) -> Tensor:
        loss = self.descend(self.optimizers[0], self.loss, batches[0])
        self.update_average()
        return loss


def _shifted(images: Tensor, offsets: Tensor) -> Tensor:
    places = torch.arange(side := images.shape[-1], device=images.device)
    rows, columns = (places - offsets.T[..., None]).clamp(0, side - 1)
    each = torch.arange(len(images), device=images.device)[:, None, None]
    return images.permute(0, 2, 3, 1)[each, rows[..., None], columns[:, None]].permute(0, 3, 1, 2)
