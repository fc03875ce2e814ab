"""The kinds of data. Each owns all that differs between them."""

from madgan_jax.kinds.base import Kind
from madgan_jax.kinds.fields import Fields
from madgan_jax.kinds.images import Images
from madgan_jax.kinds.pairs import Pairs
from madgan_jax.kinds.tables import Tables

KINDS: dict[str, type[Kind]] = {
    "tables": Tables,
    "images": Images,
    "pairs": Pairs,
    "fields": Fields,
}
"""By the name that a reader gives as `Dataset.kind`."""

__all__ = ["KINDS", "Kind"]
