"""The options of the product, each declared once.

A field's name is its Python keyword. The command line derives its flags from these declarations,
and the server its request fields. Checks that need the data or the model registry are in
`workflows`, which every interface also goes through.
"""

import codecs
from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, dataclass, field, fields
from datetime import timedelta, tzinfo
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, Self
lazy from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

lazy import pandas as pd

from loadahead.errors import InputError, format_suggestions
from loadahead.messages import Message, Option

type Source = str | PathLike[str] | pd.DataFrame | pd.Series

MIN_QUANTILE, MAX_QUANTILE = 0.001, 0.999
# The daily accuracy, in percent, that Chinese grid companies commonly require.
DEFAULT_PASS_MARK = 97
DECIMAL_MARKS = {"point": ".", "comma": ","}


@dataclass(frozen=True)
class OptionSpec:
    """How an option is presented and converted.

    Attributes:
        description: Its help text.
        metavar: The placeholder for its value in help; empty for a switch.
        value_type: The type of one value on the command line.
        is_repeatable: Whether it takes several values.
        convert: Turns a user's value, unless that is None, into the field's type.
    """

    description: str
    metavar: str = ""
    value_type: type = str
    is_repeatable: bool = False
    convert: Callable[[Any], Any] = lambda value: value


def declare_option(default: Any, description: str, metavar: str = "", **spec: Any) -> Any:
    """Declare a field of an `OptionGroup`. The other arguments are those of `OptionSpec`."""
    return field(default=default, metadata={"spec": OptionSpec(description, metavar, **spec)})


def declare_list_option(description: str, metavar: str, value_type: type = str) -> Any:
    """Declare a field that holds a tuple, for which a user may pass one value or several."""
    return declare_option(
        (), description, metavar, value_type=value_type, is_repeatable=True, convert=to_tuple
    )


def to_tuple(values: Any) -> tuple[Any, ...]:
    """Return a list or tuple as a tuple, and any other value as a tuple of one."""
    return tuple(values) if isinstance(values, list | tuple) else (values,)


def parse_timezone(name: str) -> ZoneInfo | None:
    """Return the time zone with an IANA `name`, or None if `name` is empty."""
    try:
        return ZoneInfo(str(name)) if name else None
    except ZoneInfoNotFoundError, ValueError, OSError:
        keys = sorted(key for key in available_timezones() if "/" in key)
        spellings = {part: key for key in keys for part in (key, key.rpartition("/")[2])}
        suggestion = format_suggestions(name, spellings)
        raise InputError(
            Message("options.unknown_timezone", value=str(name), suggestion=suggestion)
        ) from None


def parse_quantiles(levels: Any) -> tuple[float, ...]:
    """Return quantile levels, given as numbers or as text such as "0.1,0.9", as floats."""
    if isinstance(levels, str):
        levels = levels.split(",")
    items = list(levels) if isinstance(levels, Iterable) else [levels]
    try:
        return tuple(map(float, items))
    except TypeError, ValueError:
        text = ",".join(map(str, items))
        raise InputError(Message("options.quantiles_not_numbers", value=text)) from None


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    """Raise `InputError` unless `value`, of the option `name`, is one of `choices`."""
    if value not in (choices := tuple(choices)):
        raise InputError(
            Message(
                "common.unknown_choice",
                name=Option(name),
                value=str(value),
                suggestion=format_suggestions(value, choices),
                choices=choices,
            )
        )


def check_seed(seed: int) -> None:
    """Raise `InputError` unless `seed` is a non-negative integer."""
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(Message("options.invalid_seed", value=str(seed)))


def check_pass_mark(pass_mark: float) -> None:
    """Raise `InputError` unless `pass_mark` is a percentage above 1, which rules out a fraction."""
    if not (isinstance(pass_mark, Real) and 1 < pass_mark <= 100):
        raise InputError(Message("options.invalid_pass_mark", value=str(pass_mark)))


class OptionGroup:
    """Base of the frozen dataclasses whose fields come from `declare_option`."""

    @classmethod
    def get_specs(cls) -> dict[str, OptionSpec]:
        """Return each option's specification by name, in the order of declaration."""
        return {option.name: option.metadata["spec"] for option in fields(cls)}  # type: ignore[arg-type]

    @classmethod
    def from_keywords(cls, **keywords: Any) -> Self:
        """Convert and validate a user's values. None selects the default of an optional field."""
        specs = cls.get_specs()
        return cls(
            **{
                name: specs[name].convert(value)
                for name, value in keywords.items()
                if value is not None or not hasattr(cls, name)
            }
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class ReadOptions(OptionGroup):
    """What to read beside the load, and how to read what the files leave ambiguous."""

    weather: tuple[Source, ...] = declare_list_option(
        "Weather, observed or forecast.", "FILE", Path
    )
    load: tuple[str, ...] = declare_list_option(
        "The load column. Several, or a * pattern, give one series each.", "COLUMN"
    )
    series: str | None = declare_option(None, "The column of series names, or: sheet.", "COLUMN")
    only: str | None = declare_option(None, "The one series to use. By default all.", "NAME")
    covariates: tuple[str, ...] = declare_list_option(
        "Another column that is known in advance.", "COLUMN"
    )
    sheet: tuple[str, ...] = declare_list_option("The worksheet with the load.", "NAME")
    encoding: str | None = declare_option(
        None, "The text encoding of the load files, such as gb18030.", "NAME"
    )
    decimal: str | None = declare_option(None, "The decimal mark in 1.234 or 1,234.", "point|comma")
    timezone: tzinfo | None = declare_option(
        None,
        "An IANA time zone such as Europe/Berlin. Without it, timezone-naive timestamps have no "
        "daylight saving time.",
        "IANA",
        convert=parse_timezone,
    )
    weather_timezone: tzinfo | None = declare_option(
        None,
        "The time zone of weather files that state none, such as UTC. Default: the load's.",
        "IANA",
        convert=parse_timezone,
    )
    stamps: str | None = declare_option(
        None, "Whether a timestamp marks the start or the end of its interval.", "start|end"
    )
    dayfirst: bool | None = declare_option(None, "How to read 01/02/2024.", value_type=bool)
    cumulative: bool = declare_option(False, "Difference a cumulative meter.", value_type=bool)
    clean: bool = declare_option(
        True, "Flag faulty readings and exclude them, or use all readings.", value_type=bool
    )
    country: str | None = declare_option(
        None,
        "The holiday calendar, such as CN or US-MA, or none. Default: the time zone's country.",
        "CODE",
    )
    calendar: Source | None = declare_option(
        None, "Calendar overrides: date, holiday or workday, name.", "FILE", value_type=Path
    )
    store: Path | None = declare_option(
        None,
        "Add the files to this store, and use all of its data.",
        "DIR",
        value_type=Path,
        convert=Path,
    )
    force: bool = declare_option(
        False, "Add readings to the store even if they look like a mistake.", value_type=bool
    )

    def __post_init__(self) -> None:
        for name in (*self.load, *self.covariates, *self.sheet, self.series or "", self.only or ""):
            if not isinstance(name, str):
                raise InputError(Message("options.name_not_text", value=repr(name)))
        if self.stamps is not None:
            check_choice("stamps", self.stamps, ("start", "end"))
        if self.decimal is not None:
            check_choice("decimal", self.decimal, DECIMAL_MARKS)
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise InputError(Message("options.unknown_encoding", value=self.encoding)) from None

    @property
    def decimal_mark(self) -> str | None:
        """The character that `decimal` names, or None if it is not set."""
        return DECIMAL_MARKS.get(self.decimal or "")

    def drop_load_options(self) -> ReadOptions:
        """Return the options that also apply to weather and calendar tables."""
        return ReadOptions(
            series=self.series,
            decimal=self.decimal,
            timezone=self.timezone,
            weather_timezone=self.weather_timezone,
            dayfirst=self.dayfirst,
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class ModelOptions(OptionGroup):
    """Which models forecast, how far ahead, and with which quantiles."""

    model: Any = declare_option(
        "auto",
        "One or more of auto, pretrained, linear, naive, chronos, mkfc-bilstm, chaos-mlp, "
        "vmd-aha-lstm, bp, rbf, lstm, bilstm and aha-lstm, separated by commas. By default auto.",
        "NAME,...",
        is_repeatable=True,
    )
    settings: Mapping[str, object] = declare_option(
        frozendict(), "A model hyperparameter.", "KEY=VALUE", is_repeatable=True
    )
    horizon: str | timedelta = declare_option(
        "1d", "The rest of today plus whole days (1d to 14d), or a duration such as 4h.", "DURATION"
    )
    data_delay: str | timedelta | None = declare_option(
        None, "Readings arrive this late, such as 10h. Later ones are not used.", "DURATION"
    )
    train: str | timedelta | None = declare_option(
        None, "The length of the training window, such as 31d.", "DURATION"
    )
    quantiles: tuple[float, ...] = declare_option(
        (0.1, 0.9),
        "The quantile levels of the prediction interval.",
        "LEVEL,...",
        convert=parse_quantiles,
    )
    seed: int = declare_option(0, "The random seed of the models.", "N", value_type=int)

    def __post_init__(self) -> None:
        for level in self.quantiles:
            if not MIN_QUANTILE <= level <= MAX_QUANTILE:
                raise InputError(
                    Message(
                        "options.quantile_out_of_range",
                        level=level,
                        low=MIN_QUANTILE,
                        high=MAX_QUANTILE,
                    )
                )
        check_seed(self.seed)


@dataclass(frozen=True, kw_only=True, eq=False)
class ForecastOptions(OptionGroup):
    """When a single forecast is issued, and for which days."""

    as_of: Any = declare_option(
        None,
        "The issue time, or now. By default the end of the last reading; or today, if the data is "
        "current.",
        "TIME|now",
    )
    days: Any = declare_option(
        None, "Exactly these whole local days: a date, a range, or tomorrow.", "FROM..TO"
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class BacktestOptions(OptionGroup):
    """When a backtest's forecasts are issued, and how its days are scored."""

    start: Any = declare_option(MISSING, "The first day of the first forecast.", "DATE")
    end: Any = declare_option(MISSING, "The first day of the last forecast.", "DATE")
    issue: str = declare_option(
        "00:00",
        "The issue time on the day before; 00:00 is the start of the day itself.",
        "HH:MM",
        convert=lambda time_of_day: time_of_day or "00:00",
    )
    every: str | timedelta | None = declare_option(
        None, "The time between forecasts. By default a day, or a shorter horizon.", "DURATION"
    )
    pass_mark: float = declare_option(
        DEFAULT_PASS_MARK, "The daily accuracy at which a day passes.", "PERCENT", value_type=float
    )

    def __post_init__(self) -> None:
        check_pass_mark(self.pass_mark)


@dataclass(frozen=True, kw_only=True)
class ParallelOptions(OptionGroup):
    """Where the series of a fleet are processed."""

    workers: int | None = declare_option(
        None, "The number of worker processes. By default one per core.", "N", value_type=int
    )
    cluster: str | None = declare_option(
        None, "A Dask scheduler whose workers are used instead.", "ADDRESS"
    )

    def __post_init__(self) -> None:
        if self.workers is None:
            return
        if not isinstance(self.workers, Integral) or self.workers < 1:
            raise InputError(Message("options.invalid_workers", value=str(self.workers)))
        if self.cluster is not None:
            raise InputError(Message("options.workers_with_cluster"))
