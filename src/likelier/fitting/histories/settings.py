"""The settings that only a fit on histories has. docs/histories.md describes each."""

from pydantic import Field, FiniteFloat, PositiveInt

from likelier.fitting.settings import FitSettings, Names

MAX_WINDOW = 4096


class HistorySettings(FitSettings):
    """`entity` and `focus` name columns that are in both tables."""

    surface: str | None = None
    feature: Names = ()
    event_feature: Names = ()
    entity: str | None = None
    timestamp: str = "timestamp"
    as_of: str = "as_of"
    focus: str | None = None
    window: PositiveInt = Field(64, le=MAX_WINDOW)
    event_width: PositiveInt = Field(32, le=1024)
    treatment: str | None = None
    propensity: str | None = None
    value: str | None = None
    allowed: str | None = None
    cost: dict[str, FiniteFloat] = {}


OWN_OPTIONS = {"events", *HistorySettings.model_fields} - set(FitSettings.model_fields)
