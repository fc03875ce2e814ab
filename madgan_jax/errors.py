"""The one kind of error that is a message to the user rather than a fault in the program."""

import difflib
from collections.abc import Iterable, Mapping


class MadganError(ValueError):
    """Data, settings or a run that cannot be used. The message is one line that names the cause."""


def unknown(kind: str, name: str, known: Iterable[str]) -> MadganError:
    """The error for a name that is not among `known`, with the likeliest correction."""
    known = list(known)
    close = difflib.get_close_matches(name, known, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"
    return MadganError(f"unknown {kind} {name!r}; {hint}")


def lookup[T](kind: str, name: str, table: Mapping[str, T]) -> T:
    """`table[name]`, or that error."""
    if name not in table:
        raise unknown(kind, name, table)
    return table[name]


def first_line(error: BaseException) -> str:
    """What a library's exception says, cut to fit into a message of ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]
