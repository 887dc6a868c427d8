import gzip
import json
import logging
from datetime import UTC, date, datetime

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from likelier import LikelierError
from likelier.tables import find_column, open_table, read_table

CLEAN = (
    'id,text,amount\n007,"Late, again",1.50\n008,"Two\nlines ""quoted""",\n009,Café déjà vu,-2\n'
)
ROWS = [
    ("007", "Late, again", "1.50"),
    ("008", 'Two\nlines "quoted"', None),
    ("009", "Café déjà vu", "-2"),
]
SEMICOLONS = (
    'id;text;amount\n007;Late, again;1.50\n008;"Two\nlines ""quoted""";\n009;Café déjà vu;-2\n'
)
SAVED_AS = {
    "clean": CLEAN.encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.encode("cp1252"),
    "semicolons": SEMICOLONS.encode(),
    "tabs": SEMICOLONS.replace(";", "\t").encode(),
    "separator line": f"sep=;\n{SEMICOLONS}".encode(),
    "title": f"Tickets, by date\n\n{CLEAN}".encode(),
    "padded title": f"Tickets,,\n,,\n{CLEAN}".encode(),
    "export details": f"Exported:,2024-01-31\nBy:,system\n\n{CLEAN}".encode(),
    "empty rows": CLEAN.replace("\n009", "\n\n  \n,,\n009").encode() + b",,\n\n",
    "spaces": SEMICOLONS.replace(";", "; ").encode(),
    "unnamed empty column": CLEAN.replace("amount", "amount,").replace("-2", "-2,").encode(),
    "markdown": f"```csv\n{CLEAN}```\n".encode(),
}


def save(folder, content, name="t.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


@pytest.mark.parametrize("expect", [(), ["TEXT"]])
@pytest.mark.parametrize("way", SAVED_AS)
def test_a_saved_file_reads_like_a_clean_one(tmp_path, way, expect):
    frame = read_table(save(tmp_path, SAVED_AS[way]), expect=expect)
    assert frame.columns == ["id", "text", "amount"]
    assert frame.rows() == ROWS


def test_gzip_and_capitals(tmp_path):
    assert read_table(save(tmp_path, gzip.compress(CLEAN.encode()), "T.CSV.GZ")).rows() == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_the_first_accent_may_come_late(tmp_path, encoding):
    text = (
        "id,text\n" + "1,the card has not arrived\n" * 12_000 + "2,Le café est très bon\n" * 15_000
    )
    assert read_table(save(tmp_path, text.encode(encoding)))["text"][-1] == "Le café est très bon"


@pytest.mark.parametrize("expect", [(), ["text"]])
def test_one_column_of_sentences_is_not_split_at_commas(tmp_path, expect):
    lines = ["Hello, my card is late", "Thanks, all good", "Well, no"]
    frame = read_table(save(tmp_path, "\n".join(["text", *lines])), expect=expect)
    assert frame.to_dict(as_series=False) == {"text": lines}


def test_tabs_with_bare_quotation_marks(tmp_path):
    path = save(tmp_path, 'id\ttext\n1\tfine\n2\t"Soon" they said\n', "t.tsv")
    assert read_table(path)["text"].to_list() == ["fine", '"Soon" they said']


def test_a_header_under_group_names_and_one_with_a_gap(tmp_path):
    path = save(tmp_path, "Ticket,Ticket,Outcome\nid,text,label\n1,a,b\n")
    assert read_table(path, expect=["label"]).rows() == [("1", "a", "b")]
    assert read_table(save(tmp_path, ",text\n0,a\n1,b\n")).columns == ["column_1", "text"]


def test_a_value_is_not_taken_for_an_expected_name(tmp_path):
    path = save(tmp_path, "text,label\nlate,card\nlost,card\n")
    assert read_table(path, expect=["card"]).columns == ["text", "label"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "t.csv is empty"),
        ("t.csv", "a,b,a\n1,2,3\n", "2 columns named 'a'"),
        ("t.csv", "a,b\n1,2\n\n3,4,5\n6,7\n", "row 4 has 3 cells under 2"),
        ("t.csv", "a,b\n1,2,3\n4,5,6\n", "row 2 has 3 cells under 2"),
        ("t.csv", 'a,b\n1,2\n3,"open\n5,6\n', "row 3 has a quotation mark"),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-12], "cannot read"),
        ("t.jsonl", '{"a": 1}\n\n{"a": \n', "line 3 is not a whole JSON object"),
        ("t.jsonl", '{"a": "x"}\n{"a": "\\ud800"}\n', "line 2 holds half of a surrogate"),
        ("t.jsonl", "[" * 100_000, "line 1 is not"),
        ("t.xlsx", CLEAN, "not a workbook"),
        ("t.parquet", CLEAN, "cannot read .* as Parquet"),
        ("t.pdf", CLEAN, "cannot tell the format"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_faulty_file_is_refused_by_name(tmp_path, name, content, message):
    with pytest.raises(LikelierError, match=message):
        read_table(save(tmp_path, content, name))


def test_short_rows_and_totals_are_kept_with_a_warning(tmp_path, caplog):
    with caplog.at_level(logging.WARNING):
        frame = read_table(save(tmp_path, "a,b\n1,2\n3\n4,5\nTotal,7\n"))
    assert frame.rows() == [("1", "2"), ("3", None), ("4", "5"), ("Total", "7")]
    assert "row 3 has only 1 of 2 cells" in caplog.text
    assert "row 5 looks like a row of totals" in caplog.text


def test_streaming_gives_the_same_rows_and_names_them(tmp_path):
    table = open_table(save(tmp_path, b"Tickets\n\n" + SAVED_AS["empty rows"]))
    frames = list(table.frames(2))
    assert [frame.height for frame in frames] == [2, 1]
    assert pl.concat(frames).rows() == ROWS
    assert table.count() == 3
    assert table.locate(2).endswith("t.csv, row 9")


def test_a_header_alone_is_an_empty_table(tmp_path):
    assert read_table(save(tmp_path, "a,b\n")).shape == (0, 2)
    assert read_table(workbook(tmp_path / "t.xlsx", data=[["a", "b"]])).shape == (0, 2)


def test_json_lines_keep_types_late_keys_and_nested_values(tmp_path):
    records = [
        {"n": 1, "x": 1, "mixed": "a", "state": {"a": [1]}, "long": 2**70},
        {"n": 2, "x": 0.5, "mixed": 2, "state": "plain", "late": True},
    ]
    table = open_table(save(tmp_path, "\n\n".join(map(json.dumps, records)), "t.jsonl"))
    assert pl.concat(table.frames(1)).rows() == [
        (1, 1.0, "a", '{"a": [1]}', str(2**70), None),
        (2, 0.5, "2", '"plain"', None, True),
    ]
    assert table.json_columns == {"state"}
    assert table.locate(1).endswith("line 3")


def test_a_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    rows = [
        [],
        ["Tickets"],
        [],
        ["id", "n", "day", "label", "x"],
        ["007", 1, date(2024, 1, 31), "None", 0.1 + 0.2],
        [],
        ["008", 2, date(2024, 2, 1), "None", None],
    ]
    path = workbook(tmp_path / "t.xlsx", cover=[["Read me"]], data=rows)
    table = open_table(path, expect=["label"])
    assert table.read().rows() == [
        ("007", 1, date(2024, 1, 31), "None", pytest.approx(0.3)),
        ("008", 2, date(2024, 2, 1), "None", None),
    ]
    assert table.schema["n"] == pl.Int64
    assert table.locate(1).endswith("row 7")


def test_a_stray_far_cell_is_refused_before_it_fills_memory(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "text")
        sheet.write("ZZ100000", "x")
    with pytest.raises(LikelierError, match="ending at ZZ100000"):
        read_table(tmp_path / "t.xlsx")


def test_a_folder_of_parquet_files(tmp_path):
    for part in (10, 2):
        (tmp_path / f"shop=0{part}").mkdir()
        pl.DataFrame({"n": [part]}).write_parquet(tmp_path / f"shop=0{part}" / "[a].parquet")
    (tmp_path / "_SUCCESS").touch()
    assert read_table(tmp_path).rows() == [(2, "02"), (10, "010")]
    pl.DataFrame({"n": ["x"]}).write_parquet(tmp_path / "shop=02" / "b.parquet")
    with pytest.raises(LikelierError, match="differ in the column 'n'"):
        read_table(tmp_path)


def test_a_pandas_frame():
    frame = pd.DataFrame(
        {
            "text": ["a", None],
            "n": pd.array([1, None], "Int64"),
            "x": [0.5, float("nan")],
            "kind": pd.Categorical(["u", None]),
            "mixed": ["a", 2],
            7: pd.to_datetime(["2024-01-31 01:00+01:00", None]),
        },
        index=pd.Index([5, 6], name="id"),
    )
    read = read_table(frame)
    assert read.columns == ["id", "text", "n", "x", "kind", "mixed", "7"]
    assert read.rows() == [
        (5, "a", 1, 0.5, "u", "a", datetime(2024, 1, 31, tzinfo=UTC)),
        (6, None, None, None, None, "2", None),
    ]


def test_find_column():
    names = ["Customer ID", "Text", "text"]
    assert find_column(names, "customer_id", purpose="the key") == "Customer ID"
    assert find_column(names, "text", purpose="--text") == "text"
    with pytest.raises(LikelierError, match="could be 'Text' or 'text'"):
        find_column(names, "TEXT", purpose="--text")
    with pytest.raises(
        LikelierError, match=r"'custmer id' for the key\. Did you mean 'Customer ID'"
    ):
        find_column(names, "custmer id", purpose="the key")


def test_nan_in_json_lines_is_a_missing_value(tmp_path):
    path = save(tmp_path, '{"team": "a", "n": 1}\n{"team": NaN, "n": NaN}\n', "t.jsonl")
    assert read_table(path).rows() == [("a", 1), (None, None)]


def test_a_short_row_that_starts_with_a_code_fence_is_kept(tmp_path):
    assert read_table(save(tmp_path, "text,label\na,b\n```x = 1```\n")).row(1) == (
        "```x = 1```",
        None,
    )


@pytest.mark.parametrize("values", [[{"a": 1}, {"a": "x"}], [[1], ["x"]], ["\ud800", "a"]])
def test_a_pandas_column_that_cannot_be_converted_is_named(values):
    with pytest.raises(LikelierError, match="column 'state'"):
        read_table(pd.DataFrame({"state": pd.Series(values, dtype=object)}))


def test_a_column_of_mixed_cells_keeps_each_value(tmp_path):
    rows = [["size", "flag"], [1.5e-12, True], ["007", 2], ["none", 0.5], [2.5, False]]
    assert read_table(workbook(tmp_path / "t.xlsx", data=rows)).to_dict(as_series=False) == {
        "size": ["1.5e-12", "007", "none", "2.5"],
        "flag": ["true", "2", "0.5", "false"],
    }


def test_a_long_integer_is_not_rounded_beside_a_float(tmp_path):
    long = 2**53 + 1
    lines = f'{{"id": {long}, "n": {long}}}\n{{"id": 1, "n": 0.5}}\n'
    assert read_table(save(tmp_path, lines, "t.jsonl")).rows() == [(long, str(long)), (1, "0.5")]
