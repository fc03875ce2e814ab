"""Published weight files, each pinned to its content, and downloaded once."""

from pathlib import Path
from typing import NamedTuple

from madgan_jax.errors import MadganError, first_line
from madgan_jax.files import cache_folder


class Download(NamedTuple):
    """Weights at a URL."""

    url: str
    sha256: str

    def fetch(self) -> Path:
        import pooch  # type: ignore[import-untyped]  # It is slow to import.

        name, folder = self.url.rpartition("/")[2], cache_folder("weights")
        return Path(pooch.retrieve(self.url, f"sha256:{self.sha256}", name, folder))


class HubFile(NamedTuple):
    """Weights on the Hugging Face Hub, at one commit. They are kept in the Hub's own cache."""

    repository: str
    revision: str
    sha256: str

    def fetch(self) -> Path:
        import huggingface_hub  # It is slow to import.

        name = "model.safetensors"
        return Path(huggingface_hub.hf_hub_download(self.repository, name, revision=self.revision))


def fetch(published: Download | HubFile, name: str, way_out: str) -> Path:
    """The local copy of the weights of `name`. If there can be none, the error says `way_out`."""
    try:
        return published.fetch()
    except Exception as error:  # The two clients and their transports share no base class.
        raise MadganError(
            f"cannot download the weights of {name} from {published[0]} "
            f"({first_line(error)}); {way_out}"
        ) from error
