import json
import zipfile
from datetime import date, time

import polars as pl
import pytest

from likelier import LikelierError
from likelier.tables import open_table, read_table, write_table

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "-1+2", "{=1}"]
PLAIN = ["-12.5", "-1,234.50", "+3", "-1e-5", "-", "a=b"]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet", "jsonl"])
def test_what_is_written_reads_back(tmp_path, suffix):
    frame = pl.DataFrame({"id": ["007", "008"], "^text*$": ['a,\t"b"\nç', None]})
    write_table(frame, tmp_path / f"t.{suffix}")
    assert read_table(tmp_path / f"t.{suffix}").equals(frame)


def test_formulas_stay_text_in_csv_and_numbers_stay_numbers(tmp_path):
    write_table(pl.DataFrame({"=name": FORMULAS[:-1] + PLAIN, "n": -1}), tmp_path / "t.csv")
    read = read_table(tmp_path / "t.csv")
    assert read["'=name"].to_list() == [f"'{cell}" for cell in FORMULAS[:-1]] + PLAIN
    assert set(read["n"]) == {"-1"}


def test_a_workbook_holds_no_formula_and_keeps_types(tmp_path):
    frame = pl.DataFrame({"=name": FORMULAS, "n": -1.5, "day": date(2024, 1, 31), "flag": True})
    write_table(frame.with_columns(long=2**60), tmp_path / "t.xlsx")
    with zipfile.ZipFile(tmp_path / "t.xlsx") as book:
        assert b"<f" not in book.read("xl/worksheets/sheet1.xml")
    assert read_table(tmp_path / "t.xlsx").equals(frame.with_columns(long=pl.lit(str(2**60))))


def test_nested_values(tmp_path):
    records = [{"state": {"a": [1]}}, {"state": {"b": "\u2028"}}, {"state": None}]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    table = open_table(tmp_path / "in.jsonl")
    write_table(table.read(), tmp_path / "t.jsonl", json_columns=table.json_columns)
    assert list(map(json.loads, (tmp_path / "t.jsonl").read_bytes().splitlines())) == records
    write_table(pl.DataFrame({"tags": [["a", "b"]]}), tmp_path / "t.csv")
    assert read_table(tmp_path / "t.csv").item() == '["a", "b"]'


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "t.xlsx").write_text("old")
    with pytest.raises(LikelierError, match="row 3: 'text' is longer"):
        write_table(pl.DataFrame({"text": ["a", "b" * 40_000]}), tmp_path / "t.xlsx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    with pytest.raises(LikelierError, match="which format"):
        write_table(pl.DataFrame({"a": [1]}), tmp_path / "t.doc")


def test_bytes_become_base64_at_any_depth(tmp_path):
    picture = {"bytes": b"a", "size": {"width": 1}}
    frame = pl.DataFrame({"raw": [b"a", None], "one": [picture, None], "many": [[picture], None]})
    written = picture | {"bytes": "YQ=="}
    write_table(frame, tmp_path / "t.jsonl")
    assert list(map(json.loads, (tmp_path / "t.jsonl").read_text().splitlines())) == [
        {"raw": "YQ==", "one": written, "many": [written]},
        {"raw": None, "one": None, "many": None},
    ]
    write_table(frame, tmp_path / "t.csv")
    assert json.loads(read_table(tmp_path / "t.csv")["one"][0]) == written


def test_a_time_of_day_stays_one(tmp_path):
    frame = pl.DataFrame({"at": [time(14, 30), time(0, 0)]})
    write_table(frame, tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx").equals(frame)
    write_table(frame, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "at\n14:30:00\n00:00:00\n"
