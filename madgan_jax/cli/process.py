"""What the command does to its process, and the library must not."""

import io
import os
import signal
import socket
import sys
import threading
import time
from typing import Any

_GRACE_SECONDS = 1.0
_said = threading.Lock()


class _Unread(io.FileIO):
    """A stream whose reader may leave, as `head` does, without ending the work."""

    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except OSError as error:
            if self.fileno() == 1 and not isinstance(error, BrokenPipeError):
                raise
            return len(content)


def outlive_closed_streams() -> None:
    """Let standard output and error be closed, and take any column's name in any locale."""
    # A file that took a closed stream's number would receive what libraries write to that stream.
    while (number := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(number)
    for number, name in [(1, "stdout"), (2, "stderr")]:
        stream = getattr(sys, name)
        if stream is None or not stream.isatty():
            raw = io.BufferedWriter(_Unread(number, "w", closefd=False))
            stream = io.TextIOWrapper(raw, stream and stream.encoding, line_buffering=True)
            setattr(sys, name, stream)
        stream.reconfigure(errors="backslashreplace")


def answer_interrupts() -> None:
    """End on Ctrl-C even while XLA compiles, when Python cannot run its handler."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.fileno())

    def watch() -> None:
        with reader, writer:
            # While training has work to save, its own handler is in place.
            while (
                reader.recv(1)[0] != signal.SIGINT
                or signal.getsignal(signal.SIGINT) is not signal.default_int_handler
            ):
                pass
            time.sleep(_GRACE_SECONDS)
            os._exit(interrupted())

    threading.Thread(target=watch, daemon=True).start()


def interrupted() -> int:
    """Say so once, and give the exit status."""
    if _said.acquire(blocking=False):
        print("madgan: interrupted", file=sys.stderr)
    return 128 + signal.SIGINT
