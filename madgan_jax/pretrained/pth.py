"""The tensors in a file of `torch.save`, read without PyTorch.

Such a file is a pickle, which may name any function to be called. Here a name is only looked up in
a table of inert stand-ins, so nothing is imported and none of the file's code runs.
"""

import collections
import pickle
import zipfile
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from madgan_jax.errors import MadganError, first_line

_MAGIC = 0x1950A86A20F9469CFC6C
_DTYPES = {
    "HalfStorage": "<f2",
    "FloatStorage": "<f4",
    "DoubleStorage": "<f8",
    "IntStorage": "<i4",
    "LongStorage": "<i8",
}


class _Storage(NamedTuple):
    dtype: str
    key: str


class _Tensor(NamedTuple):
    """A view of a storage. The offset and strides count elements."""

    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return collections.OrderedDict
        if module == "torch" and name in _DTYPES:
            return _DTYPES[name]
        # A pickle can set attributes on what it is given, so each gets functions of its own.
        if module == "torch._utils" and name in ("_rebuild_tensor", "_rebuild_tensor_v2"):
            return lambda *arguments: _Tensor(*arguments[:4])
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_: tensor
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is not a plain tensor")

    def persistent_load(self, pid: Any) -> _Storage:
        _, dtype, key, _device, _size, *view = pid
        if dtype not in _DTYPES.values() or any(view):
            raise pickle.UnpicklingError("it has a storage of an unknown kind")
        return _Storage(dtype, key)


def read_pth(path: Path) -> dict[str, np.ndarray]:
    """A state dictionary, in PyTorch's zip format or in the stream that it wrote before 1.6."""
    with path.open("rb") as file:
        try:
            tensors, storages = (_read_zip if file.peek(2)[:2] == b"PK" else _read_stream)(file)
            return {name: _view(t, storages[t.storage.key]) for name, t in tensors.items()}
        except Exception as error:  # A damaged pickle raises many kinds.
            raise MadganError(
                f"cannot read {path} as PyTorch weights: {first_line(error)}"
            ) from error


def _read_zip(file: IO[bytes]) -> tuple[dict[str, _Tensor], dict[str, bytes]]:
    with zipfile.ZipFile(file) as archive:
        root = archive.namelist()[0].partition("/")[0]
        with archive.open(f"{root}/data.pkl") as index:
            tensors = _read_index(index)
        keys = {tensor.storage.key for tensor in tensors.values()}
        return tensors, {key: archive.read(f"{root}/data/{key}") for key in keys}


def _read_stream(file: IO[bytes]) -> tuple[dict[str, _Tensor], dict[str, bytes]]:
    """Five pickles, the last a list of storages; then each storage's length and its elements."""
    if _Unpickler(file).load() != _MAGIC:
        raise ValueError("torch.save did not write it")
    _version, _platform = _Unpickler(file).load(), _Unpickler(file).load()
    tensors, storages = _read_index(file), {}
    dtypes = {tensor.storage.key: tensor.storage.dtype for tensor in tensors.values()}
    for key in _Unpickler(file).load():
        header = file.read(8)
        size = int.from_bytes(header, "little") * np.dtype(dtypes[key]).itemsize
        storages[key] = file.read(size)
        if len(header) < 8 or len(storages[key]) < size:
            raise EOFError("it is cut short")
    return tensors, storages


def _read_index(file: IO[bytes]) -> dict[str, _Tensor]:
    tensors = _Unpickler(file).load()
    if not isinstance(tensors, dict) or not all(isinstance(t, _Tensor) for t in tensors.values()):
        raise ValueError("it is not a dictionary of tensors")
    return tensors


def _view(tensor: _Tensor, storage: bytes) -> np.ndarray:
    """NumPy's constructor, unlike `as_strided`, refuses a view that leaves its buffer."""
    dtype = np.dtype(tensor.storage.dtype)
    strides = [stride * dtype.itemsize for stride in tensor.strides]
    if (not storage and 0 not in tensor.shape) or min([tensor.offset, *strides]) < 0:
        raise ValueError("a tensor lies outside its storage")
    return np.ndarray(tensor.shape, dtype, storage, tensor.offset * dtype.itemsize, strides)
