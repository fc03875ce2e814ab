"""Tables as spreadsheets and data frames hold them."""

import datetime
import gzip

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from madgan_jax import MadganError, data

ROWS = [[1.5, -2], [3, 4e3], [5.25, 6]]
RANDOM = np.random.default_rng(0)


def load(tmp_path, text, name="table.csv", encoding="utf-8", **options):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return data.load(tmp_path / name, **options)


def column(tmp_path, cells, name="c", **options):
    text = f"{name}\tother\n" + "".join(f"{cell}\t0.5\n" for cell in cells)
    dataset = load(tmp_path, text, **options)
    return dataset.examples[:, 0], dataset.schema[0]


@pytest.mark.parametrize(
    "text",
    [
        "a,b c\n1.5,-2\n3,4e3\n5.25,6\n",
        "\ufeffa,b c\r\n1.5,-2\r\n3,4000\r\n5.25,6",
        "a\tb c\n1.5\t-2\n3\t4000\n5.25\t6\n",
        "a;b c\n1,5;-2\n3;4000\n5,25;6\n",
        "a;b c\n1,5;-2,0\n3,0;4.000,0\n5,25;6,0\n",
        "a\tb c\n1,5\t-2\n3,0\t4.000\n5,25\t6\n",
        'a,b c\n1.5,-2\n3,"4,000"\n5.25,6\n',
        '"a","b c"\n"1.5", -2\n\n3,4000\n,\n5.25,6\n\n',
        "Results\n\na,b c\n1.5,-2\n3,4000\n5.25,6\n",
        "Results,,\n,,\na,b c,\n1.5,-2,\n3,4000,\n5.25,6,\n",
        "a,b c\r\n1.5,-2\n3,4000\r\n5.25,6\r",
        "a,b c\n1.5,\N{MINUS SIGN}2\n  \n3,4000\n5.25,6\n",
        "sep=;\na;b c\n1,5;-2,000\n3;4000\n5,25;6,000\n",
        ",a,b c\n0,1.5,-2\n1,3,4000\n2,5.25,6\n",
        "Unnamed: 0,a,b c\nx,1.5,-2\ny,3,4000\nz,5.25,6\n",
    ],
)
def test_layouts(tmp_path, text, madgan):
    dataset = load(tmp_path, text, "[a]*.csv")
    assert dataset.examples.tolist() == ROWS
    assert dataset.columns == ("a", "b c")
    madgan("inspect", tmp_path / "[a]*.csv", "--out", tmp_path / "seen.npz")
    assert np.load(tmp_path / "seen.npz")["samples"].tolist() == ROWS


@pytest.mark.parametrize(
    "text", ["1.5,-2\n3,4000\n5.25,6\n", "1,5;-2\n3;4000\n5,25;6\n", " 1.5  -2\n3 4e3\n5.25 6\n"]
)
def test_no_header(tmp_path, text):
    dataset = load(tmp_path, text)
    assert (dataset.examples.tolist(), dataset.columns) == (ROWS, None)


@pytest.mark.parametrize("text", ["1,NA\n3,4\n5,6\n", "1,cat\n3,dog\n5,cat\n"])
def test_a_first_row_with_words_can_be_data(tmp_path, text):
    assert load(tmp_path, text).examples[:, 0].tolist() == [1, 3, 5]


@pytest.mark.parametrize("header", ["2019,2020,2021", "1,2,3", "0,1,2", "0_0,0_1,0_2"])
@pytest.mark.parametrize("decimals", [0, 2])
def test_names_that_look_like_numbers(tmp_path, header, decimals):
    rows = RANDOM.uniform(100, 200, (40, 3))
    lines = [",".join(f"{cell:.{decimals}f}" for cell in row) for row in rows]
    dataset = load(tmp_path, "\n".join([header, *lines]))
    assert (len(dataset), ",".join(dataset.columns)) == (40, header)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,inf\n", "'inf' is not a finite"),
        ("a\n" + "".join(f"{i}.5\n" for i in range(40)) + "2x\n", "data row 41: '2x'"),
        ('a,b\n1,"1,200"\n2,"3,400"\n', "column 'b': the comma in '1,200'"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "row 3: '3,4,5' has not the 2 cells"),
        ("a,b\n1,2\n3\n6,7\n", "row 3: '3' has not the 2 cells"),
        ("1,2\n3\n6,7\n", "row 2: '3' has not the 2 cells"),
        ("a,b\n1,2\n3,4,5\n6,7,8\n9,1,2\n", r"table\.csv"),
        ("a,b\n", "no rows"),
        ("", "empty"),
        ("a\0b\n", "not text"),
    ],
)
def test_what_is_broken_or_ambiguous_is_refused(tmp_path, text, message):
    with pytest.raises(MadganError, match=message):
        load(tmp_path, text)


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.csv.gz"])
def test_a_damaged_file_gets_one_line(tmp_path, name, refusal):
    (tmp_path / name).write_text("a,b\n1,2\n")
    assert "cannot read" in refusal("inspect", tmp_path / name)


@pytest.mark.parametrize(
    "text", ["a\n1,5\n3\n", '"a, m"\n"1,5"\n3\n', "a\n1,5\n3,0\n", "a\t\n1,5\t\n3,0\t\n"]
)
def test_one_column_with_commas(tmp_path, text):
    assert load(tmp_path, text).examples.tolist() == [[1.5], [3]]


def test_a_tsv_is_never_split_at_commas(tmp_path):
    assert load(tmp_path, "1,5\n3,25\n", "a.tsv").examples.tolist() == [[1.5], [3.25]]


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("cp1252", "größe"), ("utf-16", "größe"), ("cp1251", "Количество товаров на складе")],
)
def test_encodings(tmp_path, encoding, word):
    assert load(tmp_path, f"{word};b\n1;2\n", encoding=encoding).columns == (word, "b")


@pytest.mark.parametrize(
    ("cells", "type", "values"),
    [
        (["1.5", "NA", "", "?"], "number", [1.5, np.nan, np.nan, np.nan]),
        (["$1,200.50", "-$3.00"], "number", [1200.5, -3]),
        (["12.5%", "3%"], "number", [12.5, 3]),
        (["b", "NA", "b", "", "NA", "b"], "category", [0, 1, 0, np.nan, 1, 0]),
        (["FALSE", "TRUE", "FALSE"], "boolean", [0, 1, 0]),
        (["007", "010", "007"], "category", [0, 1, 0]),
        ([2**60 + 1, 2**60 + 2, 2**60 + 1], "category", [0, 1, 0]),
        ([103, 207] * 20, "category", [103, 207] * 20),
        (["02/01/1970", "13/01/1970"], "datetime", [1, 12]),
        (["1970-01-01T00:01:01", "n/a"], "datetime", [61, np.nan]),
        (["1970-01-01 03:00:00+02:00"], "datetime", [1]),
        (["00:02", "01:00"], "datetime", [2, 60]),
        ([f"u{i}@x.org" for i in range(9)], "identifier", [0] * 9),
        (RANDOM.permutation(400)[:300], "identifier", [0] * 300),
        ([f"note {i}" for i in range(9)], "text", [0] * 9),
    ],
)
def test_types(tmp_path, cells, type, values):
    found, field = column(tmp_path, cells)
    assert field.type == type
    np.testing.assert_array_equal(found, values)


def test_a_name_tells_an_identifier_from_a_measurement(tmp_path):
    cells = RANDOM.integers(10**8, size=50)
    names = ("customer_id", "userId", "paid", "weight")
    types = [column(tmp_path, cells, name)[1].type for name in names]
    assert types == ["identifier", "identifier", "number", "number"]


def test_types_are_overridden_and_columns_dropped(tmp_path, madgan, refusal):
    load(tmp_path, "a,b,c\n1,x,5\n2,y,6\n3,z,7\n")
    inspect = ["inspect", tmp_path / "table.csv"]
    assert "never copied" in madgan(*inspect)
    lines = madgan(*inspect, "--type", "b:category", "--drop", "a").splitlines()
    assert [line.split()[:2] for line in lines[2:]] == [["b", "category"], ["c", "number"]]
    assert "unknown column 'd'" in refusal(*inspect, "--drop", "d")
    assert "COLUMN:TYPE" in refusal(*inspect, "--type", "b:word")
    assert "'x' is not a finite number" in refusal(*inspect, "--type", "b:number")
    assert "no column" in refusal(*inspect, "--drop", "a", "--drop", "b", "--drop", "c")
    assert "are for tables" in refusal("inspect", "ring", "--drop", "x")


def test_every_form_reads_alike(tmp_path):
    days = [datetime.datetime(2020, 1, day) for day in (1, 2, 9)]
    cells = {"x": [5.98, None, 1], "kind": ["a", "b", "a"], "day": days}
    frame = pd.DataFrame(cells, index=[7, 3, 5])
    frame.astype({"x": "float32"}).to_parquet(tmp_path / "a.parquet")
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(frame.to_csv(sep="\t").encode()))
    book = openpyxl.Workbook()
    for row in [["A title"], list(cells), *zip(*cells.values(), strict=True)]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    for source in [frame, pa.table(cells), *tmp_path.glob("a.*")]:
        dataset = data.load(source)
        assert dataset.columns == ("x", "kind", "day")
        expected = [[5.98, 0, 18262], [np.nan, 1, 18263], [1, 0, 18270]]
        np.testing.assert_array_equal(dataset.examples, expected)


def test_anything_with_columns_is_a_frame():
    class Frame(dict):
        columns = property(list)

    dataset = data.load(Frame(a=[1.5, 3], b=[True, False]))
    assert (dataset.examples.tolist(), dataset.columns) == ([[1.5, 1], [3, 0]], ("a", "b"))
    with pytest.raises(MadganError, match="column 'b' holds list"):
        data.load(Frame(a=[1.5, 3], b=[[1], [2]]))
