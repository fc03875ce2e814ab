"""PyTorch's files are read as PyTorch reads them, and none of their code runs."""

import os
import pickle
import zipfile

import numpy as np
import pytest

from madgan_jax.errors import MadganError
from madgan_jax.pretrained.pth import read_pth

MAGIC = pickle.dumps(0x1950A86A20F9469CFC6C, 2)
PREAMBLE = MAGIC + pickle.dumps(1001, 2) + pickle.dumps({}, 2)


def stream(offset=1, shape=(2, 2), strides=(1, 2), count=5):
    """The older format by hand: one view of the floats from 0 to `count`."""
    numbers = lambda values: "(" + "".join(f"I{value}\n" for value in values) + "t"  # noqa: E731
    storage = f"(Vstorage\nctorch\nFloatStorage\nV7\nVcuda:0\nI{count}\nNtQ"
    view = f"I{offset}\n{numbers(shape)}{numbers(strides)}"
    index = f"(Vw\nctorch._utils\n_rebuild_tensor_v2\n({storage}{view}I00\nNtRd."
    elements = count.to_bytes(8, "little") + np.arange(count, dtype="<f4").tobytes()
    return PREAMBLE + index.encode() + pickle.dumps(["7"], 2) + elements


def read(tmp_path, content):
    (tmp_path / "w.pth").write_bytes(content)
    return read_pth(tmp_path / "w.pth")


def test_a_view_of_a_storage(tmp_path):
    assert read(tmp_path, stream())["w"].tolist() == [[1, 3], [2, 4]]


@pytest.mark.slow
@pytest.mark.parametrize("zipped", [False, True])
def test_what_pytorch_saves(tmp_path, zipped):
    torch = pytest.importorskip("torch")
    saved, base = torch.nn.BatchNorm2d(3).state_dict(), torch.randn(4, 5, 6)
    saved |= {
        "permuted": base.permute(2, 0, 1),
        "part": base[1:, ::2, 3],
        "half": base.half(),
        "double": base.double(),
        "empty": torch.zeros(0, 3),
        "parameter": torch.nn.Parameter(base[0]),
    }
    torch.save(saved, tmp_path / "w.pth", _use_new_zipfile_serialization=zipped)
    found = read_pth(tmp_path / "w.pth")
    assert list(found) == list(saved)
    for name, tensor in saved.items():
        np.testing.assert_array_equal(found[name], tensor.detach().numpy(), strict=True)


@pytest.mark.parametrize("place", ["first", "index", "zip"])
def test_code_in_a_file_does_not_run(tmp_path, place):
    class Code:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    path, code = tmp_path / "w.pth", pickle.dumps(Code(), 2)
    if place == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("w/data.pkl", code)
    else:
        path.write_bytes(code if place == "first" else PREAMBLE + code)
    with pytest.raises(MadganError, match=r"asks for \w+\.mkdir"):
        read_pth(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(b"", id="empty"),
        pytest.param(b"<html>Not Found</html>", id="page"),
        pytest.param(b"PK and no more", id="no zip"),
        pytest.param(pickle.dumps({"w": 1}), id="other pickle"),
        pytest.param(PREAMBLE + pickle.dumps({"epoch": 1}), id="no tensors"),
        pytest.param(stream()[:-1], id="cut short"),
        pytest.param(stream(offset=2), id="past the end"),
        pytest.param(stream(offset=-1), id="before the start"),
        pytest.param(stream(offset=0, count=0), id="no elements"),
    ],
)
def test_damaged_files(tmp_path, content):
    with pytest.raises(MadganError, match=r"^cannot read .* as PyTorch weights: .+$"):
        read(tmp_path, content)
