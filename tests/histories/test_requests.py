"""How a request's cells are read, with no model."""

from decimal import Decimal

import pytest

from likelier.errors import InvalidRequest
from likelier.histories.request import parse_history
from likelier.histories.spec import Field, Schema


def read(*events, features=(), **state):
    schema = Schema(
        timestamp=Field(name="timestamp", kind="time"),
        entity="entity_id",
        event_id="id",
        events=(Field(name="amount", kind="number", decimal=","),),
        unused=("entity_id",),
        features=tuple(Field(name=name, kind=kind) for name, kind in features),
        note=Field(name="note", kind="text"),
    )
    events = [{"timestamp": "2025-01-01"} | event for event in events]
    found = parse_history({"as_of": "2025-02-01", "events": events} | state, schema).request()
    assert parse_history(found, schema).request() == found
    return found


def test_a_number_is_not_read_by_the_decimal_mark_of_the_text_beside_it():
    amounts = [1.234, "", "1.234", Decimal("2.5"), "2,50", None]
    found = read(*({"amount": amount} for amount in amounts))["events"]
    assert [event.get("amount") for event in found] == [1.234, None, 1234, 2.5, 2.5, None]


def test_two_spellings_of_one_name_are_refused():
    with pytest.raises(InvalidRequest, match="'amount' is repeated"):
        read({"amount": 1, "Amount": 2})


def test_customers_are_told_apart_however_their_column_is_spelled():
    assert len(read({"entity_id": 7}, {"entity_id": None}, {"entity_id": ""})["events"]) == 3
    with pytest.raises(InvalidRequest, match="one customer"):
        read({"Entity ID": 7}, {"Entity ID": 8})


@pytest.mark.parametrize("empty", ["", float("nan")])
def test_an_empty_focus_is_none_as_in_a_table(empty):
    assert "focus" not in read({"id": "T1"}, focus=empty)


def test_a_feature_does_not_take_away_a_field_of_its_name():
    features = [("value", "number"), ("events", "number"), ("text", "category")]
    found = read({}, features=features, value=3, text="Lost.")
    assert (found["value"], found["features"], found["text"]) == (3, {"value": 3}, "Lost.")
    assert len(found["events"]) == 1
    assert read(features=[("value", "category")], value="high")["features"] == {"value": "high"}


@pytest.mark.parametrize("never", ["9999-12-31T23:59:59.999999", "0001-01-01T00:00:00+01:00"])
def test_a_placeholder_date_can_be_spelled_again(never):
    found = read(features=[("until", "time")], until=never)
    assert found["features"]["until"][:19] == never[:19]
