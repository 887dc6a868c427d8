"""Counting what happened to the rows, and saying what the user should know of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from scipy.special import bdtrc

from likelier.answers import Result
from likelier.tables import Table

_COUNTS = ("rows", "failed", "review", "truncated", "compared", "novel")


@dataclass(frozen=True)
class Tally:
    """`compared` rows were compared with the calibration data, and `novel` ones were unlike it."""

    rows: int = 0
    failed: int = 0
    review: int = 0
    truncated: int = 0
    compared: int = 0
    novel: int = 0
    first_failure: tuple[int, str] | None = None

    @classmethod
    def of(cls, outcomes: Sequence[Result | str]) -> "Tally":
        results = [outcome for outcome in outcomes if isinstance(outcome, Result)]
        failures = ((i, outcome) for i, outcome in enumerate(outcomes) if isinstance(outcome, str))
        return cls(
            rows=len(outcomes),
            failed=len(outcomes) - len(results),
            review=sum(any(a.review for a in result.answers.values()) for result in results),
            truncated=sum(result.truncated_tokens > 0 for result in results),
            compared=sum(result.novel is not None for result in results),
            novel=sum(bool(result.novel) for result in results),
            first_failure=next(failures, None),
        )

    def __add__(self, later: "Tally") -> "Tally":
        first = self.first_failure
        if first is None and later.first_failure is not None:
            first = self.rows + later.first_failure[0], later.first_failure[1]
        counts = {name: getattr(self, name) + getattr(later, name) for name in _COUNTS}
        return Tally(**counts, first_failure=first)

    def drift(self, usual: float | None) -> str | None:
        """A warning if over twice the `usual` share of rows are novel, and not by chance."""
        if not usual or self.novel <= min(2 * usual, (1 + usual) / 2) * self.compared:
            return None
        if bdtrc(self.novel - 1, self.compared, usual) > 0.001:
            return None
        return (
            f"{self.novel / self.compared:.0%} of {self.compared:,} rows look unlike the data that "
            f"this model was calibrated on, where {usual:.0%} is usual. Its probabilities and any "
            "error bound may not hold for them. Check a sample, or fit it on rows like these."
        )

    def warnings(self, table: Table) -> list[str]:
        found = []
        if self.truncated:
            found.append(f"Cut the end of {_rows(self.truncated)} that the model found too long.")
        if self.first_failure is not None:
            index, reason = self.first_failure
            found.append(
                f"Could not answer {_rows(self.failed)}; the last column says why. "
                f"The first is {table.locate(index)}: {reason}"
            )
        return found

    def summary(self) -> str:
        marked = f", {self.review:,} of them marked for review" if self.review else ""
        return f"Answered {self.rows - self.failed:,} of {_rows(self.rows)}{marked}."


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
