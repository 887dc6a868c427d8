"""What an analyst would compute: for each event from those before it, and for each decision.

No feature holds a calendar date, which would let a model memorise when things went wrong.
Saved models were trained on these features, so changing them needs a new layout name.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from likelier.histories import runs, vocabulary
from likelier.histories.history import DAY, NO_FOCUS, Histories, Rows
from likelier.histories.spec import Field, Schema

SPANS = DAY * np.array([1 / 24, 1, 7, 30, 90, 180, np.inf]).clip(max=1e6)
_SHARE_SPANS = [3, 4, 6]  # Of the spans, those over which each common category's share is taken.
_COMMON_EVENT_VALUES, _COMMON_FEATURE_VALUES = 10, 32
_LATEST_EVENTS = 3
_COMPARED_NUMBERS = 4
_HOUR = DAY // 24
_LARGEST = 1e15  # Times a usual value. It keeps a wild cell from overflowing.


@dataclass(frozen=True)
class Coded:
    """Rows as an encoder reads them. `texts` are places in `words`, which holds lists of codes.

    The codes of all fields lie end to end, so that one embedding table serves them all.
    """

    numbers: np.ndarray
    categories: np.ndarray
    texts: np.ndarray
    words: Sequence[np.ndarray]

    def take(self, index: np.ndarray) -> "Coded":
        return Coded(self.numbers[index], self.categories[index], self.texts[index], self.words)


@dataclass(frozen=True)
class Features:
    """The numbers of `decisions` are the aggregates that gradient boosting reads too."""

    events: Coded
    decisions: Coded


def featurise(histories: Histories, schema: Schema) -> Features:
    """Computed once for a source, and again only if it is read with other vocabularies."""
    known = histories.featurised.get("latest")
    if known is None or not (known[0] is schema or known[0] == schema):
        known = schema, _featurise(histories, schema)
    histories.featurised["latest"] = schema, known[1]
    return known[1]


def code_count(fields: Iterable[Field]) -> int:
    return sum(vocabulary.FIRST_KNOWN + len(field.vocabulary) for field in fields)


def elapsed(microseconds: np.ndarray) -> np.ndarray:
    """Signed, and logarithmic from a minute up."""
    return np.arcsinh(microseconds / 6e7)


class _Column:
    """A field's cells: `values` for numbers and times, or else `places` and vocabulary `codes`."""

    def __init__(self, rows: Rows, field: Field) -> None:
        self.field, cells = field, rows.columns[field.name]
        if field.numeric:
            origin, unit = (0, field.scale) if field.kind == "number" else (rows.time, DAY)
            self.values = (cells - origin).clip(-_LARGEST * unit, _LARGEST * unit) / unit
            self.squashed = np.arcsinh(self.values)
        else:
            self.distinct, self.places = vocabulary.distinct(cells)
            if field.kind == "category":
                self.codes = vocabulary.category_codes(self.distinct, field)[self.places]

    def common(self, count: int) -> np.ndarray:
        """The codes of the commonest categories."""
        return vocabulary.FIRST_KNOWN + np.arange(min(count, len(self.field.vocabulary)))


def _featurise(histories: Histories, schema: Schema) -> Features:
    of_events = [_Column(histories.events, field) for field in schema.events]
    of_decisions = [_Column(histories.decisions, field) for field in schema.of_decisions]
    sightings = [
        np.where(c.places > 0, runs.earlier_sightings(histories.first, c.places), np.nan)
        for c in of_events
        if not c.field.numeric
    ]
    numbers = _table(_event_numbers(histories, of_events, sightings), len(histories.events))
    summary = [*_static_numbers(of_decisions)]
    if schema.timestamp is not None:
        summary += _recent_events(histories, of_events, numbers)
        summary += _aggregates(histories, of_events, sightings)
        summary += _ratios(histories, of_events, of_decisions)
    return Features(
        _coded(numbers, of_events), _coded(_table(summary, len(histories)), of_decisions)
    )


def _event_numbers(
    histories: Histories, columns: Sequence[_Column], sightings: Sequence[np.ndarray]
) -> Iterator[np.ndarray]:
    time, first = histories.events.time, histories.first
    places = np.arange(len(time))
    yield np.where(places > first, elapsed(time - time[places - 1]), np.nan)
    yield np.log1p(places - first)
    hour = time % DAY / _HOUR
    yield np.sin(hour * np.pi / 12)
    yield np.cos(hour * np.pi / 12)
    yield (time // DAY + 3) % 7 >= 5  # The weekend: 1970 began on a Thursday.
    for column in columns:
        if column.field.numeric:
            usual, spread = runs.moments(column.squashed, first, places)
            yield column.squashed
            yield column.squashed - usual
            yield (column.squashed - usual) / (spread + 0.1)
    for counts in sightings:
        yield counts == 0
        yield np.log1p(counts)


def _static_numbers(columns: Sequence[_Column]) -> Iterator[np.ndarray]:
    for column in columns:
        if column.field.numeric:
            yield column.squashed
        elif column.field.kind == "category":
            yield column.codes[:, None] == column.common(_COMMON_FEATURE_VALUES)
        else:
            yield column.places > 0


def _recent_events(
    histories: Histories, columns: Sequence[_Column], numbers: np.ndarray
) -> Iterator[np.ndarray]:
    """The latest events, the focus and the customer's first event, as they are."""
    start, stop = histories.start, histories.stop
    latest = stop[:, None] - 1 - np.arange(_LATEST_EVENTS)
    chosen = np.column_stack([histories.focus, latest] if histories.schema.event_id else [latest])
    chosen = np.where(chosen >= start[:, None], chosen, NO_FOCUS)
    dated = np.column_stack([chosen, np.where(stop > start, start, NO_FOCUS)])
    yield elapsed(histories.decisions.time[:, None] - _at(histories.events.time, dated))
    yield _at(numbers, chosen)
    for column in columns:
        if column.field.kind == "category":
            yield _at(column.codes, chosen[:, :2])[..., None] == column.common(_COMMON_EVENT_VALUES)


def _aggregates(
    histories: Histories, columns: Sequence[_Column], sightings: Sequence[np.ndarray]
) -> Iterator[np.ndarray]:
    """Over each span of time before the decision, however many events that takes."""
    time, stop = histories.events.time, histories.stop[:, None]
    start = histories.since(histories.decisions.time[:, None] - SPANS)
    count = stop - start
    yield np.log1p(count)
    # The lines of one invoice share a time, so this counts visits.
    visits = (histories.first == np.arange(len(time))) | (time != np.roll(time, 1))
    yield np.log1p(runs.sums(visits, start, stop))
    for counts in sightings:
        yield np.log1p(runs.sums(counts == 0, start, stop))
    for column in columns:
        if column.field.numeric:
            yield np.arcsinh(runs.sums(column.values, start, stop))
            yield np.arcsinh(runs.sums(np.minimum(column.values, 0), start[:, _SHARE_SPANS], stop))
            mean, spread = runs.moments(column.squashed, start, stop)
            yield from (mean, spread, mean[:, :-1] - mean[:, -1:])
            yield from runs.extremes(column.squashed, start, stop)
        elif column.field.kind == "category":
            for code in column.common(_COMMON_EVENT_VALUES):
                found = runs.sums(column.codes == code, start[:, _SHARE_SPANS], stop)
                yield found / np.maximum(count[:, _SHARE_SPANS], 1)


def _ratios(
    histories: Histories, of_events: Sequence[_Column], of_decisions: Sequence[_Column]
) -> Iterator[np.ndarray]:
    """Such as a balance against its limit, now and on average. The values are logarithmic."""
    events, features = (
        [column.squashed for column in columns if column.field.kind == "number"][:_COMPARED_NUMBERS]
        for columns in (of_events, of_decisions)
    )
    start, stop = histories.start, histories.stop
    latest = np.where(stop > start, stop - 1, NO_FOCUS)
    sides = [np.array([_at(v, latest), runs.moments(v, start, stop)[0]]).T for v in events]
    for place, side in enumerate(sides):
        yield from (side - other for other in sides[place + 1 :])
        yield from (side - feature[:, None] for feature in features)


def _at(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """NaN where the place is negative."""
    found = np.full(places.shape + values.shape[1:], np.nan, np.result_type(values, np.float32))
    found[places >= 0] = values[places[places >= 0]]
    return found


def _table(parts: Iterable[np.ndarray], rows: int) -> np.ndarray:
    flat = (p.reshape(rows, int(np.prod(p.shape[1:]))).astype(np.float32) for p in parts)
    return np.concatenate([*flat], 1)


def _coded(numbers: np.ndarray, columns: Sequence[_Column]) -> Coded:
    categories, texts, offset = [], [], 0
    words: list[np.ndarray] = []
    for column in columns:
        if column.field.kind == "category":
            categories.append(column.codes + offset)
        elif column.field.kind == "text":
            texts.append(column.places + len(words))
            codes = vocabulary.word_codes(column.distinct, column.field)
            words += [np.array(text) + offset for text in codes]
        offset += code_count([column.field])
    stacked = (
        np.array(part, np.int32).reshape(len(part), len(numbers)).T for part in (categories, texts)
    )
    return Coded(numbers, next(stacked), next(stacked), words)
