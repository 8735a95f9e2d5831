"""The interfaces of the product, and how each one spells an option.

Options are identified by their Python keyword.
"""

import json
import re
from enum import StrEnum


class Interface(StrEnum):
    """The reader of a message. `WEB` is the server's page. An HTML `REPORT` has no options."""

    PYTHON = "python"
    CLI = "cli"
    HTTP = "http"
    WEB = "web"
    REPORT = "report"


# Flags that are not the keyword with "-" for "_".
FLAGS = {"covariates": "--covariate", "start": "--from", "end": "--to", "settings": "--set"}
# The flag that sets a boolean option to False.
NEGATIVE_FLAGS = {"dayfirst": "--monthfirst", "clean": "--no-clean"}
# Keywords that only `loadahead.read` takes.
READ_KEYWORDS = {
    *("weather", "load", "series", "covariates", "timezone", "dayfirst", "country", "calendar"),
    *("sheet", "encoding", "decimal", "stamps", "cumulative", "clean", "weather_timezone"),
}
# Options whose value is a string even if it resembles a number.
NAME_OPTIONS = {"only", "load", "series", "covariates", "sheet"}
# The options of the JSON API, with their request fields.
HTTP_FIELDS = {"only": "series"} | {
    name: name
    for name in (
        *("weather", "country", "timezone", "weather_timezone", "force"),
        *("as_of", "days", "horizon", "data_delay", "model", "quantiles"),
    )
}
# The options for which the server's page has a control.
WEB_CONTROLS = {
    *("weather", "load", "series", "timezone", "dayfirst", "country", "sheet", "encoding"),
    *("decimal", "stamps", "cumulative", "horizon", "model", "limit", "weather_timezone"),
}


def has_option(interface: Interface, name: str) -> bool:
    """Return whether a user of `interface` can set the option `name`."""
    restricted = {Interface.HTTP: HTTP_FIELDS, Interface.WEB: WEB_CONTROLS, Interface.REPORT: ()}
    return interface not in restricted or name in restricted[interface]


def format_flag(name: str, value: str = "") -> str:
    """Format an option for the command line, such as `--stamps end` or `--monthfirst`."""
    flag = FLAGS.get(name, "--" + name.replace("_", "-"))
    if value == "False" and name in NEGATIVE_FLAGS:
        return NEGATIVE_FLAGS[name]
    if value in ("", "True"):
        return flag
    # Double quotes work in POSIX shells and in cmd.exe.
    return f"{flag} {value}" if re.fullmatch(r"[\w.,:/=+-]+", value) else f'{flag} "{value}"'


def format_keyword(name: str, value: str = "") -> str:
    """Format an option for Python, such as `read(stamps="end")` or `settings={"units": 8}`."""
    if name == "settings" and value:
        key, _, setting = value.partition("=")
        return f'settings={{"{key}": {_format_literal(name, setting)}}}'
    if name in READ_KEYWORDS:
        return f"read({name}={_format_literal(name, value)})"
    return f"{name}={_format_literal(name, value)}" if value else f"`{name}`"


def format_request_field(name: str, value: str = "") -> str:
    """Format an option for the JSON API, such as `"horizon": "4h"`."""
    field = HTTP_FIELDS.get(name, name)
    return f'"{field}": {_format_literal(name, value)}' if value else f"`{field}`"


def _format_literal(name: str, value: str) -> str:
    if name not in NAME_OPTIONS and re.fullmatch(r"True|False|-?\d+(\.\d+)?(e[+-]?\d+)?", value):
        return value
    return json.dumps(value, ensure_ascii=False) if value else "..."
