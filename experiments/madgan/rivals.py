"""The nine methods of MAD-GAN's Tables 1, 3 and 4."""

from typing import Any

from experiments.harness import Claim, lowest

METHODS = ("gan", "wgan", "began", "gogan", "unrolled", "modereg", "infogan", "magan", "madgan")


def arms(**settings: Any) -> dict[str, dict[str, Any]]:
    return {method: settings | {"method": method} for method in METHODS}


def published(**scores: list[Any]) -> dict[str, str]:
    """From a list for each score, in the order of `METHODS`."""
    return {
        method: ", ".join(f"{name} {values[i]:,}" for name, values in scores.items())
        for i, method in enumerate(METHODS)
    }


CLAIMS = [
    lowest("MAD-GAN has the lowest KL of the nine", "madgan", METHODS, "kl"),
    Claim(
        "Its KL is below that of one generator (`gan`)",
        lambda score: score("madgan", "kl") < score("gan", "kl"),
    ),
    Claim(
        "Identifying the generator matters: its KL is below MA-GAN's",
        lambda score: score("madgan", "kl") < score("magan", "kl"),
    ),
]
