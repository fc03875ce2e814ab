"""How much a file may unpack to. A few bytes can claim more than any machine holds.

The limit on an image's pixels is Pillow's, which checks it on reading the header.
"""

from madgan_jax.errors import MadganError

GIB = 2**30

LARGEST_SIZE = 8192
"""The side, in pixels, that images may be scaled to."""

ZIPPED_IMAGE = GIB
PACKED_ARRAY = 64 * GIB
DECODED_SET = 1024 * GIB


def check(what: object, size: int, limit: int) -> None:
    """Refuse `what` if its `size` in bytes is past `limit`."""
    if size > limit:
        raise MadganError(
            f"{what} would unpack to {size / GIB:,.1f} GiB, and the limit is {limit / GIB:,g} GiB"
        )
