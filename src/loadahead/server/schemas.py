"""The request and response bodies of the JSON API."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StrictFloat

from loadahead.options import ForecastOptions, ModelOptions, OptionGroup, ReadOptions

# With any constraint, Pydantic rejects a lone surrogate, which JSON can hold and files cannot.
UnicodeText = Annotated[str, Field(min_length=0)]
Row = dict[UnicodeText, StrictFloat | UnicodeText | None]
MAX_QUANTILE_COUNT = 99


def build_option_field(group: type[OptionGroup], name: str, **constraints: Any) -> Any:
    """Build a Pydantic field with the default and description of the option `name` of `group`."""
    description = group.get_specs()[name].description
    return Field(getattr(group, name), description=description, **constraints)


class RequestBody(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class ReadingsRequestBody(RequestBody):
    readings: list[Row] = Field(
        [],
        description="Rows with `time` (ISO 8601, the start of the interval) and `load`, and any "
        "of `series`, `unit` and weather.",
        examples=[[{"time": "2024-07-03T06:45", "series": "north", "load": 512.3}]],
    )
    weather: list[Row] = Field(
        [],
        description="Rows with `time`, weather such as `temperature`, and any `issued_at`.",
        examples=[[{"time": "2024-07-04T12:00", "temperature_forecast": 31.5}]],
    )
    country: str | None = build_option_field(ReadOptions, "country")
    timezone: str | None = build_option_field(ReadOptions, "timezone")
    weather_timezone: str | None = build_option_field(ReadOptions, "weather_timezone")
    force: bool = build_option_field(ReadOptions, "force")


class ForecastRequestBody(RequestBody):
    series: str | None = build_option_field(ReadOptions, "only")
    as_of: str | None = build_option_field(ForecastOptions, "as_of")
    days: str | None = build_option_field(ForecastOptions, "days")
    horizon: str = build_option_field(ModelOptions, "horizon")
    data_delay: str | None = build_option_field(ModelOptions, "data_delay")
    model: str = build_option_field(ModelOptions, "model")
    quantiles: tuple[float, ...] = build_option_field(
        ModelOptions, "quantiles", max_length=MAX_QUANTILE_COUNT
    )


class StoredSeries(BaseModel):
    name: str = Field(description="Empty if the store's one series has no name.")
    readings: int
    first: str
    last: str
    unit: str | None


class SeriesListResponse(BaseModel):
    series: list[StoredSeries]
    failed: dict[str, str] = Field(description="Series whose new readings were rejected, and why.")
    notes: list[str]


class ForecastResponse(BaseModel):
    rows: list[dict[str, Any]] = Field(
        description="`time`, `issued_at`, `forecast`, the quantiles and `degraded`."
    )
    skipped: dict[str, str] = Field(description="Empty, new and retired series, and why.")
    failed: dict[str, str] = Field(description="Series that could not be forecast, and why.")
    notes: list[str]
