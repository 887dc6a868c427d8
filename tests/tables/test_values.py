from datetime import date, datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from likelier import LikelierError
from likelier.tables import (
    as_numbers,
    as_times,
    decimal_mark,
    is_day_first,
    looks_numeric,
    looks_temporal,
)

quick = settings(max_examples=15, deadline=None, derandomize=True)


def column(*values):
    return pl.Series("x", values)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.5", "-2", None, "1e3", "NaN"], [1.5, -2, None, 1000, None]),
        (["1,5", "1.234", " 7 ", "n/a", "#DIV/0!"], [1.5, 1234, 7, None, None]),
        (["1,234", "1,234.5", "12,34,567"], [1234, 1234.5, 1234567]),
        (["1\u00a0234,5 €", "\u22123 €", "(4,25 €)"], [1234.5, -3, -4.25]),
        (["$1,234", "($5)", "-$6", "$-7", "8-"], [1234, -5, -6, -7, -8]),
        (["CHF 1'234.50", "\uff11\uff12"], [1234.5, 12]),
        (["12.5%", "0"], [0.125, 0]),
        ([None, None], [None, None]),
        ([1, None], [1, None]),
    ],
)
def test_numbers(cells, numbers):
    read = as_numbers(column(*cells))
    assert (read.name, read.dtype, read.to_list()) == ("x", pl.Float64, numbers)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["12", "1,234"], "'1,234', where the comma could mark thousands or decimals"),
        (["1.5", "2,5"], "'2,5', and also '1.5'"),
        (["1", "about 2"], "'about 2', which is not a number"),
        (["1,2,3"], "'1,2,3', which is not a number"),
        (["$1", "€2"], "'€2', and also amounts in"),
        (["5%", "7"], "'7', among percentages"),
        (["1", "inf"], "'inf', which is not finite"),
    ],
)
def test_numbers_are_never_guessed(cells, message):
    with pytest.raises(LikelierError, match=f"the column 'x' holds {message}"):
        as_numbers(column(*cells))


def test_a_remembered_decimal_mark_settles_later_rows(caplog):
    mark = decimal_mark(column("1,5", "1.234"))
    assert as_numbers(column("1.234", "1,234"), decimal=mark).to_list() == [1234, 1.234]
    assert not caplog.text
    assert as_numbers(column("1.234", "12")).to_list() == [1.234, 12]
    assert "If the point marks thousands" in caplog.text


@quick
@given(st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from([",.", ".,", " ,"]))
def test_grouped_amounts_read_back(cents, marks):
    cells = [f"{c / 100:,.2f}".translate(str.maketrans(",.", marks)) for c in cents]
    assert as_numbers(column(*cells)).to_list() == [c / 100 for c in cents]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31 14:30:00",
        "2024-01-31T14:30:00Z",
        "2024-01-31T16:30:00.000+02:00",
        "2024-02-01 00:00 +0930",
        "2024/1/31 14:30",
        "31/01/2024 14:30",
        "1/31/24 2:30 PM",
        "31.01.2024, 14:30:00",
        "31-Jan-24 14:30",
        "January 31st, 2024 at 2:30pm",
        "Wed, 31 Jan 2024 09:30:00 -0500",
        "45322.6041666667",
        "1706711400",
        45322.6041666667,
        1706711400000,
    ],
)
def test_times(cell):
    read = as_times(column(cell, None))
    assert (read.name, read.to_list()) == ("x", [datetime(2024, 1, 31, 14, 30), None])


def test_dates_in_several_spellings_and_types():
    day = datetime(2024, 2, 1)
    cells = column("2024-02-01", "1 Feb 2024", "20240201", "01.02.2024", "n/a")
    assert as_times(cells).to_list() == [day] * 4 + [None]
    assert as_times(column(date(2024, 2, 1))).to_list() == [day]
    in_paris = column(datetime(2024, 2, 1, 1)).dt.replace_time_zone("Europe/Paris")
    assert as_times(in_paris).to_list() == [day]
    assert as_times(column(None)).to_list() == [None]


def test_the_order_of_day_and_month_comes_from_the_column():
    assert as_times(column("01/02/2024", "13/02/2024"))[0] == datetime(2024, 2, 1)
    assert as_times(column("01/02/2024", "02/13/2024"))[0] == datetime(2024, 1, 2)
    order = is_day_first(column("13/02/2024"))
    assert as_times(column("01/02/2024"), day_first=order)[0] == datetime(2024, 2, 1)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2024", "01/02/2024"], "'01/02/2024', where the day could be first or second"),
        (["01-02-03"], "'01-02-03', where the day could be first or second"),
        (["13/01/2024", "01/13/2024"], "'01/13/2024', and also '13/01/2024'"),
        (["2024-02-30"], "'2024-02-30', which is not a date"),
        (["2024-02-01 10:00 CST"], "'2024-02-01 10:00 CST', which is not a date"),
        ([45000, 12], "'12', which is not a date"),
    ],
)
def test_times_are_never_guessed(cells, message):
    with pytest.raises(LikelierError, match=f"the column 'x' holds {message}"):
        as_times(column(*cells))


@quick
@given(st.lists(st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1)), min_size=1))
def test_the_iso_shortcut_agrees_with_the_general_reader(times):
    cells = [time.isoformat() for time in times]
    assert as_times(column(*cells)).to_list() == times
    assert as_times(column(*cells, "n/a")).to_list() == [*times, None]


@pytest.mark.parametrize(
    ("cells", "numeric", "temporal"),
    [
        (["1,234", "$5", "n/a"], True, False),
        (["20240131"], True, False),
        (["00123", "45678"], False, False),
        (["01/02/2024", "2024-01-31 10:00"], False, True),
        (["12", "twelve"], False, False),
        ([None], False, False),
        ([1.5], True, False),
        ([date(2024, 1, 1)], False, True),
    ],
)
def test_what_a_column_looks_like(cells, numeric, temporal):
    assert (looks_numeric(column(*cells)), looks_temporal(column(*cells))) == (numeric, temporal)


def test_dots_suggest_the_day_first_unless_the_order_is_known():
    assert is_day_first(column("01.02.2024")) is True
    assert is_day_first(column("01.02.2024"), known=False) is False
    assert is_day_first(column("13.02.2024"), known=False) is True
