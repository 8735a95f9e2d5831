"""Typer parameters, derived from the declarations in `loadahead.options`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any

import typer

from loadahead.errors import InputError
from loadahead.interfaces import NEGATIVE_FLAGS, format_flag
from loadahead.messages import Message, Option
from loadahead.options import (
    ModelOptions,
    OptionGroup,
    OptionSpec,
    ParallelOptions,
    ReadOptions,
    declare_option,
)

# Without a metavar, the help of a switch would show <bool>.
SWITCH_METAVAR = " "
NUMBER_EXAMPLES = {"N": "4", "LOAD": "3500", "PERCENT": "97"}


@dataclass(frozen=True, kw_only=True)
class ReportOptions(OptionGroup):
    """The arguments of a result's `report` method."""

    report: Path | None = declare_option(
        None, "Write an HTML report that opens offline.", "FILE.html", value_type=Path
    )
    lang: str = declare_option(
        "en", "The language of the report, and of added --layout days headings.", "en|zh"
    )

    def require_report_for_language(self, layout: str = "long") -> None:
        """Raise `InputError` if a language was chosen, but no report or "days" `layout`."""
        if self.lang != ReportOptions.lang and not self.report and layout != "days":
            raise InputError(Message("cli.needs_report", name=Option("lang")))


HELP_PANELS: dict[type[OptionGroup], str] = {
    ReadOptions: "Reading",
    ModelOptions: "Model",
    ParallelOptions: "Fleet",
    ReportOptions: "Report",
}


def build_flag(
    flag: str, metavar: str, description: str, value_type: type = str, panel: str | None = None
) -> Any:
    """Build a Typer option. A number that cannot be parsed gets an error with an example."""

    def parse_number(text: str) -> Any:
        try:
            return value_type(text)
        except ValueError:
            message = Message("cli.not_a_number", text=text, example=NUMBER_EXAMPLES[metavar])
            raise typer.BadParameter(message.render()) from None

    return typer.Option(
        flag,
        help=description,
        metavar=metavar or SWITCH_METAVAR,
        rich_help_panel=panel,
        parser=parse_number if value_type in (int, float) else None,
    )


def build_declared_flag(group: type[OptionGroup], name: str) -> Any:
    """Build the Typer option for the field `name` of `group`."""
    spec, flag = group.get_specs()[name], format_flag(name)
    if name in NEGATIVE_FLAGS:
        flag += f"/{NEGATIVE_FLAGS[name]}"
    description = f"{spec.description} May repeat." if spec.is_repeatable else spec.description
    return build_flag(flag, spec.metavar, description, spec.value_type, HELP_PANELS.get(group))


LoadFiles = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="LOAD",
        help="CSV, Excel, Parquet, JSON, NEM12, zip or gzip, or - for standard input. "
        "Several are joined.",
    ),
]
OutputFile = Annotated[
    Path | None, build_flag("--out", "FILE", "Write the table: .csv, .xlsx, .parquet or .json.")
]
Layout = Annotated[
    str,
    build_flag(
        "--layout",
        "LAYOUT",
        "long; days, in the input's own form; or one day per row under fixed headings: "
        "days-start (00:00-23:45) or days-end (00:15-24:00).",
    ),
]


def parse_only(names: list[str] | None) -> str | None:
    """Return the one series named by `--only`. Typer would silently use the last of several."""
    if len(set(names or [])) > 1:
        raise InputError(Message("cli.repeated_only"))
    return names[0] if names else None


def parse_settings(pairs: list[str] | None) -> dict[str, str]:
    """Return the KEY=VALUE `pairs` of `--set` as a dict."""
    for pair in pairs or []:
        if "=" not in pair:
            raise InputError(Message("cli.setting_without_value", text=pair))
    return dict(pair.split("=", 1) for pair in pairs or [])


def parse_periods(starts: list[str], ends: list[str]) -> list[tuple[str, str | None]]:
    """Pair each `--from` with its `--to`, or with None if there are none."""
    if ends and len(ends) != len(starts):
        raise InputError(Message("cli.unpaired_periods"))
    return list(zip_longest(starts, ends))


# Options that are repeated on the command line, but are one value in Python.
LIST_PARSERS: dict[str, Callable[[list[str] | None], object]] = {
    "only": parse_only,
    "settings": parse_settings,
    "model": lambda names: ",".join(names) if names else None,
}


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap `command`, with a flag for each field of its parameters that are `OptionGroup`s."""
    parameters = signature(command).parameters
    groups = {
        name: parameter.annotation
        for name, parameter in parameters.items()
        if isinstance(parameter.annotation, type) and issubclass(parameter.annotation, OptionGroup)
    }

    @wraps(command)
    def run_command(**values: Any) -> None:
        for name, group in groups.items():
            keywords = {key: values.pop(key) for key in group.get_specs()}
            parsed = {
                key: LIST_PARSERS[key](keywords[key]) for key in keywords.keys() & LIST_PARSERS
            }
            values[name] = group.from_keywords(**keywords | parsed)
        command(**values)

    expanded = []
    for name, parameter in parameters.items():
        if group := groups.get(name):
            expanded += [_build_parameter(group, *item) for item in group.get_specs().items()]
        else:
            expanded.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))
    run_command.__signature__ = Signature(expanded)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in expanded}
    return run_command


def _build_parameter(group: type[OptionGroup], name: str, spec: OptionSpec) -> Parameter:
    value_type: Any = spec.value_type
    default = getattr(group, name, Parameter.empty)
    if spec.is_repeatable or name in LIST_PARSERS:
        value_type, default = list[value_type], None
    elif isinstance(default, tuple):
        default = ",".join(map(str, default))
    annotation = Annotated[value_type | None, build_declared_flag(group, name)]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
