"""Tables as spreadsheets save them."""

import numpy as np
import pytest

from madgan_jax import MadganError, data
from madgan_jax.kinds.tables.units import Columns

ROWS = [[1.5, -2], [3, 4e3], [5.25, 6]]


def load(tmp_path, text, name="table.csv"):
    (tmp_path / name).write_bytes(text.encode())
    return data.load(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        "a,b c\n1.5,-2\n3,4e3\n5.25,6\n",
        "\ufeffa,b c\r\n1.5,-2\r\n3,4000\r\n5.25,6",
        "a\tb c\n1.5\t-2\n3\t4000\n5.25\t6\n",
        "a;b c\n1,5;-2\n3;4000\n5,25;6\n",
        '"a","b c"\n"1.5", -2\n\n3,4000\n,\n5.25,6\n\n',
        "Results\n\na,b c\n1.5,-2\n3,4000\n5.25,6\n",
        "Results,,\n,,\na,b c,\n1.5,-2,\n3,4000,\n5.25,6,\n",
        "a,b c\r\n1.5,-2\n3,4000\r\n5.25,6\r",
        "a,b c\n1.5,\N{MINUS SIGN}2\n  \n3,4000\n5.25,6\n",
        "sep=;\na;b c\n1,5;-2,000\n3;4000\n5,25;6,000\n",
    ],
)
def test_layouts(tmp_path, text, madgan):
    dataset = load(tmp_path, text, "[a]*.csv")
    assert dataset.examples.tolist() == ROWS
    assert dataset.columns == ("a", "b c")
    madgan("inspect", tmp_path / "[a]*.csv", "--out", tmp_path / "seen.npz")
    assert np.load(tmp_path / "seen.npz")["samples"].tolist() == ROWS


@pytest.mark.parametrize("text", ["1.5,-2\n3,4000\n5.25,6\n", "1,5;-2\n3;4000\n5,25;6\n"])
def test_no_header(tmp_path, text):
    dataset = load(tmp_path, text)
    assert (dataset.examples.tolist(), dataset.columns) == (ROWS, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n3,cat\n", "data row 2, column 'b': 'cat' is not"),
        ("a,b\n1,2\n,4\n", "data row 2, column 'a': the cell is empty"),
        ("a,b\n1,inf\n", "'inf' is not a finite"),
        ('a,b\n1,"1,200"\n2,"3,400"\n', "column 'b': the comma in '1,200'"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "row 3: '3,4,5' has not the 2 cells"),
        ("a,b\n1,2\n3\n6,7\n", "row 3: '3' has not the 2 cells"),
        ("1,2\n3\n6,7\n", "row 2: '3' has not the 2 cells"),
        ("a;b\n1,5;1.200\n2,5;35\n", "column 'b': the point in '1.200'"),
        ("1.5,2x\n3,4\n", "data row 1, column 2: '2x'"),
        ("a,b\n1,2\n3,4,5\n6,7,8\n9,1,2\n", r"table\.csv"),
        ("1,NA\n3,4\n5,6\n", r"table\.csv"),
        ("a,b\n", "no rows"),
        ("", "empty"),
    ],
)
def test_what_is_broken_or_ambiguous_is_refused(tmp_path, text, message):
    with pytest.raises(MadganError, match=message):
        load(tmp_path, text)


@pytest.mark.parametrize("text", ["a\n1,5\n3\n", '"a, m"\n"1,5"\n3\n'])
def test_one_column_with_commas(tmp_path, text):
    assert load(tmp_path, text).examples.tolist() == [[1.5], [3]]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_as_the_cause(tmp_path, encoding, refusal):
    (tmp_path / "a.csv").write_text("größe\n1\n", encoding=encoding)
    assert "not in UTF-8" in refusal("inspect", tmp_path / "a.csv")


def test_a_data_frame():
    class Frame(dict):
        columns = property(list)

    dataset = data.load(Frame(a=[1.5, 3], b=[True, False]))
    assert (dataset.examples.tolist(), dataset.columns) == ([[1.5, 1], [3, 0]], ("a", "b"))
    with pytest.raises(MadganError, match="column 'b'"):
        data.load(Frame(a=[1.5, 3], b=["cat", "dog"]))


def test_units_keep_small_differences_of_large_numbers_and_constants():
    rows = np.array([[1e12 + i, 0.1] for i in range(7)])
    units = Columns.of(data.load(rows))
    inside = units.unpack(units.pack(rows))
    assert (np.diff(inside[:, 0]) > 0).all()
    assert 0.5 < inside[:, 0].std() < 2
    np.testing.assert_array_equal(units.restore(inside + np.array([0, 5])), rows)
