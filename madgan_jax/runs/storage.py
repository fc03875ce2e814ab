"""A folder on a disk or in a bucket. Nothing here appends to an object, or renames a folder."""

import contextlib
import os
import re
from collections.abc import Iterator

from etils import epath
from etils.epath.backend import fsspec_backend

from madgan_jax.errors import MadganError, first_line
from madgan_jax.files import PARTIAL

# pathlib leaves one slash of the two.
URL = re.compile(r"([a-z][a-z0-9+]+):/+")
_CLIENTS = {"gs": "gcsfs", "s3": "s3fs"}


class Storage:
    """Files by their names below `root`, which need not exist. A failure raises OSError."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        text = os.path.expanduser(location)
        url = URL.match(text)
        if url and url[1] not in _CLIENTS:
            raise MadganError(f"cannot keep a run at {text}: use a folder, gs:// or s3://")
        if url and re.search(r"[*?\[]", text):  # Deleting by such a name could hit another run.
            raise MadganError(f"cannot keep a run at {text}: in a bucket, * ? and [ are wildcards")
        self.scheme = url and url[1]
        self.root = epath.Path(f"{url[1]}://{text[url.end() :]}" if url else text)
        self._growing: dict[str, bytes] = {}

    def exists(self, name: str = "") -> bool:
        with self._reaching():
            return (self.root / name).exists()

    def names(self, folder: str = "") -> list[str]:
        """What lies directly in a folder."""
        with self._reaching():
            if self.scheme:  # Another host may have written since the client's last listing.
                with contextlib.suppress(ImportError):
                    fsspec_backend.fs(self.root).invalidate_cache()
            path = self.root / folder
            return [entry.name for entry in path.iterdir()] if path.is_dir() else []

    def read(self, name: str) -> bytes | None:
        with self._reaching():
            path = self.root / name
            return path.read_bytes() if path.exists() else None

    def read_all(self, folder: str) -> Iterator[tuple[str, bytes]]:
        """Every file at any depth below `folder`, by its path from there."""
        with self._reaching():
            waiting = list((self.root / folder).iterdir())
            while waiting:
                if (path := waiting.pop()).is_dir():
                    waiting += path.iterdir()
                else:
                    yield path.relative_to(self.root / folder).as_posix(), path.read_bytes()

    def write(self, name: str, content: bytes) -> None:
        """Whole or not at all, which an upload is by itself."""
        path = self.root / name
        with self._reaching():
            if self.scheme:
                path.write_bytes(content)
                return
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.parent / f"{PARTIAL}{path.name}"
            partial.write_bytes(content)
            partial.replace(path)

    def append(self, name: str, content: bytes) -> None:
        """Add to a file that exists. In a bucket, it shows after the next `flush`."""
        if self.scheme:
            self._growing[name] = (self._growing.get(name) or self.read(name) or b"") + content
            return
        with (self.root / name).open("ab") as file:
            file.write(content)  # type: ignore[arg-type]

    def flush(self) -> None:
        while self._growing:
            self.write(*self._growing.popitem())

    def remove(self, name: str) -> None:
        """A file or a folder, if it exists."""
        with self._reaching():
            path = self.root / name
            if path.is_dir():
                path.rmtree(missing_ok=True)
            elif path.exists():
                path.unlink()

    @contextlib.contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # The clients' errors share no base class.
            if not self.scheme:
                raise
            if isinstance(error, ImportError):
                client = _CLIENTS[self.scheme]
                raise MadganError(f"{self.root} needs {client}: pip install {client}") from error
            raise OSError(f"cannot use {self.root}: {first_line(error)}") from error
