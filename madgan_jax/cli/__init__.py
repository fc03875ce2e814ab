"""The `madgan` command."""

import sys
from collections.abc import Sequence

from madgan_jax.cli import parser, process
from madgan_jax.errors import MadganError, first_line


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. Without `argv`, it owns the process."""
    if argv is None:
        process.outlive_closed_streams()
        process.answer_interrupts()
    arguments = parser.parse(argv)
    try:
        from madgan_jax.cli import commands

        getattr(commands, arguments.pop("command"))(**arguments)
    except (MadganError, OSError, MemoryError) as error:
        print(f"madgan: {first_line(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return process.interrupted()
    return 0
