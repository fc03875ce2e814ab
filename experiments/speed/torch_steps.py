"""MAD-GAN's and CES-GAN's steps in PyTorch: the rival in the benchmark, and an oracle in the tests.

The losses take their noise as arguments and nothing waits for the host, so `torch.compile` and CUDA
graphs apply. Networks without batch norm see all their batches in one pass.
"""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from experiments.speed import torch_nets

Model = dict[str, Any]
"""The "model" of a run's config.json."""


class Trainer(nn.Module):
    """What both steps share: the generators, their noise, and how a loss becomes an update."""

    def __init__(self, model: Model, channels: int, exact: bool = False) -> None:
        super().__init__()
        self.model, self.channels, self.exact = model, channels, exact
        self.generator = self.make_generator(model["generators"])

    def make_generator(self, heads: int) -> nn.Module:
        nets, width, latent = (self.model[k] for k in ("nets", "generator_width", "latent_size"))
        return torch_nets.generator(nets, width, latent, heads * self.channels, self.exact)

    def make_discriminator(self, outputs: int, normalize: bool, dropout: float) -> nn.Sequential:
        nets, width = self.model["nets"], self.model["discriminator_width"]
        body, features = torch_nets.body(nets, width, self.channels, normalize, dropout, self.exact)
        return nn.Sequential(body, nn.Linear(features, outputs))

    def adam(self, module: nn.Module, rate: str) -> torch.optim.Adam:
        betas, on_gpu = (
            (self.model["beta1"], self.model["beta2"]),
            next(module.parameters()).is_cuda,
        )
        return torch.optim.Adam(
            module.parameters(), self.model[rate], betas, fused=True, capturable=on_gpu
        )

    def noise(self, real: Tensor) -> Tensor:
        z = real.new_empty(len(real), self.model["latent_size"])
        return z.uniform_(-1, 1) if self.model["latent"] == "uniform" else z.normal_()

    def autocast(self, real: Tensor) -> contextlib.AbstractContextManager[Any]:
        narrow = self.model["precision"] == "bfloat16"
        return torch.autocast(
            real.device.type, torch.bfloat16, narrow, cache_enabled=not real.is_cuda
        )

    def descend(
        self, optimizer: torch.optim.Optimizer, loss: Callable[..., Tensor], *arguments: Tensor
    ) -> Tensor:
        with self.autocast(arguments[0]):
            value = loss(*arguments)
        optimizer.zero_grad()
        value.backward(inputs=optimizer.param_groups[0]["params"])
        optimizer.step()
        return value.detach()


class Madgan(Trainer):
    """k generators on a trunk that runs once, against a discriminator with k + 1 classes."""

    batches = 1

    def __init__(self, model: Model, channels: int, exact: bool = False) -> None:
        super().__init__(model, channels, exact)
        self.discriminator = self.make_discriminator(model["generators"] + 1, True, 0)

    def prepare(self, transform: Callable[[Any], Any]) -> None:
        """Make the optimisers, and pass the losses through `transform`."""
        self.optimizers = [
            self.adam(self.discriminator, "discriminator_rate"),
            self.adam(self.generator, "generator_rate"),
        ]
        self.losses = [transform(self.discriminator_loss), transform(self.generator_loss)]

    def log_probabilities(self, batches: list[Tensor]) -> Tensor:
        if self.model["nets"] == "mlp":
            logits = self.discriminator(torch.stack(batches))
        else:
            dense = (x.contiguous(memory_format=torch.channels_last) for x in batches)
            logits = torch.stack([self.discriminator(x) for x in dense])
        return logits.float().log_softmax(-1)

    def discriminator_loss(self, real: Tensor, z: Tensor) -> Tensor:
        with torch.no_grad():
            fakes = self.generator(z).split(self.channels, 1)
        return -self.log_probabilities([*fakes, real]).diagonal(dim1=0, dim2=2).mean()

    def generator_loss(self, z: Tensor) -> Tensor:
        fakes = list(self.generator(z).split(self.channels, 1))
        return -self.log_probabilities(fakes)[..., -1].mean(1).sum()

    def step(self, batches: Tensor) -> Tensor:
        (real,) = batches
        loss = self.descend(self.optimizers[0], self.losses[0], real, self.noise(real))
        self.descend(self.optimizers[1], self.losses[1], self.noise(real))
        return loss


class Cesgan(Trainer):
    """CT-GAN's critic, a standard discriminator and BEGAN's, none of which is ever dropped.

    As in the package, every step makes and judges all three candidates.
    """

    batches = 5

    def __init__(self, model: Model, channels: int, exact: bool = False) -> None:
        super().__init__(model, channels, exact)
        self.critic = self.make_discriminator(1, False, model["dropout"])
        self.standard = self.make_discriminator(1, True, 0)
        encoder = self.make_discriminator(model["latent_size"], True, 0)
        self.autoencoder = nn.Sequential(encoder, self.make_generator(1))
        self.register_buffer("balance", torch.zeros(()))
        self.register_buffer("smallest", torch.tensor(torch.inf))

    def prepare(self, transform: Callable[[Any], Any]) -> None:
        """Make the optimisers, and pass the losses through `transform`."""
        adversaries = (self.critic, self.standard, self.autoencoder)
        self.optimizers = [self.adam(module, "discriminator_rate") for module in adversaries]
        self.generator_optimizer = self.adam(self.generator, "generator_rate")
        # torch.compile cannot differentiate a gradient, so the penalty stays eager.
        for name in (
            "fake",
            "critic_terms",
            "standard_loss",
            "began_loss",
            "generator_losses",
            "distance",
        ):
            setattr(self, name, transform(getattr(self, name)))

    @torch.no_grad()
    def fake(self, z: Tensor) -> Tensor:
        return self.generator(z).float()

    def critic_terms(self, real: Tensor, fake: Tensor) -> Tensor:
        features = self.critic[0](torch.cat([real, real, fake]))
        first, second, generated = self.critic[1](features).float().view(3, -1)
        hidden = features.float().view(3, len(real), -1)
        gaps = 2 * (first - second).square() + 0.2 * (hidden[0] - hidden[1]).square().mean(1)
        return generated.mean() - first.mean() + gaps.relu().mean()

    def critic_loss(self, real: Tensor, z: Tensor, share: Tensor) -> Tensor:
        fake = self.fake(z)
        between = torch.lerp(fake, real, share).requires_grad_()
        (slope,) = torch.autograd.grad(self.critic(between).sum(), between, create_graph=True)
        penalty = (torch.linalg.vector_norm(slope, dim=(1, 2, 3)) - 1).square().mean()
        return self.critic_terms(real, fake) + 10 * penalty

    def standard_loss(self, real: Tensor, fake: Tensor) -> Tensor:
        logits = torch.stack([-self.standard(real), self.standard(fake)]).float()
        return 2 * functional.softplus(logits).mean()

    def began_loss(self, real: Tensor, fake: Tensor) -> Tensor:
        real_error, fake_error = ((self.autoencoder(x) - x).abs().mean() for x in (real, fake))
        loss = real_error - self.balance.clone() * fake_error
        self.balance.add_(0.001 * (0.5 * real_error - fake_error).detach()).clamp_(0, 1)
        return loss

    def generator_losses(self, fakes: list[Tensor]) -> Tensor:
        """The sum of the three, each on its own copy of the fakes, for one backward pass."""
        critic = -self.critic(fakes[0]).float().mean()
        standard = functional.softplus(-self.standard(fakes[1]).float()).mean()
        return critic + standard + (self.autoencoder(fakes[2]) - fakes[2]).abs().mean()

    @torch.no_grad()
    def distance(self, z: Tensor) -> Tensor:
        """The part of the distance that depends on the generator."""
        return -self.critic(self.generator(z)).float().mean()

    def step(self, batches: Tensor) -> Tensor:
        for real in batches:
            share = torch.rand_like(real[:, :1, :1, :1])
            loss = self.descend(self.optimizers[0], self.critic_loss, real, self.noise(real), share)
        for optimizer, cost in zip(
            self.optimizers[1:], [self.standard_loss, self.began_loss], strict=True
        ):
            with self.autocast(real):
                fake = self.fake(self.noise(real))
            self.descend(optimizer, cost, real, fake)

        parameters, judge_z = list(self.generator.parameters()), self.noise(real)
        with self.autocast(real):
            fake = self.generator(self.noise(real))
            copies = [fake.detach().requires_grad_() for _ in range(3)]
            total = self.generator_losses(copies)
            with torch.no_grad():
                real_score = self.critic(real).float().mean()
        slopes = torch.autograd.grad(total, copies)
        gradients = [torch.autograd.grad(fake, parameters, s, retain_graph=True) for s in slopes]
        self.select(gradients, judge_z, real_score)
        return loss

    @torch.no_grad()
    def select(self, gradients: list[tuple[Tensor, ...]], z: Tensor, real_score: Tensor) -> None:
        optimizer, candidates, distances = self.generator_optimizer, [], []
        before = None
        for gradient in gradients:
            if before is None and optimizer.state:
                before = _flat(self.generator_state())
            elif before is not None:
                _assign(self.generator_state(), before)
            for parameter, part in zip(self.generator.parameters(), gradient, strict=True):
                parameter.grad = torch.empty_like(parameter).copy_(part)
            optimizer.step()
            candidates.append(_flat(self.generator_state()))
            with self.autocast(z):
                distances.append(real_score + self.distance(z))
        distance = torch.stack(distances)
        passes = (distance <= self.smallest) & (torch.rand_like(self.smallest) >= 0.5)
        choice = torch.where(passes[1], 1, torch.where(passes[2], 2, 0))[None]
        _assign(self.generator_state(), torch.stack(candidates).index_select(0, choice)[0])
        self.smallest.copy_(torch.minimum(self.smallest, distance.index_select(0, choice)[0]))

    def generator_state(self) -> list[Tensor]:
        moments = [t for state in self.generator_optimizer.state.values() for t in state.values()]
        return [*self.generator.parameters(), *moments]


def _memory(tensor: Tensor) -> Tensor:
    """A dense tensor's elements in the order in which they are stored."""
    return tensor.as_strided((tensor.numel(),), (1,))


def _flat(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([_memory(tensor) for tensor in tensors])


def _assign(tensors: list[Tensor], flat: Tensor) -> None:
    torch._foreach_copy_([_memory(t) for t in tensors], flat.split([t.numel() for t in tensors]))
