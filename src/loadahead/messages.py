"""Notes and errors as data, rendered from the catalogs in `locales/`.

The code `readers.empty_table` names the key `empty_table` in `locales/LANGUAGE/readers.toml`. An
entry is a `str.format` template, or a list of templates with one sentence each. Templates have
these extensions:

    {option.timezone}           the option, as the interface spells it
    {option.stamps:end}         the same with a value, which may be a parameter: {option.x:{y}}
    {count:plural day|days}     the first form if `count` is 1, otherwise the second
    {names}, {names:and}        a tuple, joined by the entry of `common.separator` (default: comma)

A parameter that is a `Message` is rendered recursively. A sentence after the first is omitted if it
is empty, or names an option that the interface does not have. The key `"name@cli"` overrides `name`
for that interface.
"""

import string
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Any

from loadahead.interfaces import (
    Interface,
    format_flag,
    format_keyword,
    format_request_field,
    has_option,
)

LOCALES_DIRECTORY = Path(__file__).with_name("locales")
DEFAULT_LANGUAGE = "en"

type Text = Message | str
"""A translatable message, or a user's own text such as a file name."""


class Severity(IntEnum):
    """`INFO` is routine. `WARNING` means that a result may be wrong, or stored data has changed."""

    INFO = 0
    WARNING = 1
    ERROR = 2


@dataclass(frozen=True)
class Option:
    """A message parameter that names an option by its Python keyword."""

    name: str


@dataclass(frozen=True, init=False)
class Message:
    """A catalog code with its severity and template parameters, which must be hashable."""

    code: str
    severity: Severity
    parameters: Mapping[str, Any]

    def __init__(self, code: str, severity: Severity = Severity.INFO, /, **parameters: Any) -> None:
        object.__setattr__(self, "code", code)
        object.__setattr__(self, "severity", severity)
        object.__setattr__(self, "parameters", frozendict(parameters))

    def __str__(self) -> str:
        return self.render()

    def render(
        self, interface: Interface = Interface.PYTHON, language: str = DEFAULT_LANGUAGE
    ) -> str:
        """Return the text in `language`, with options spelled as `interface` has them."""
        return _TemplateFormatter(interface, language).format_entry(self.code, self.parameters)

    def with_severity(self, severity: Severity) -> Message:
        """Return a copy with another severity."""
        return Message(self.code, severity, **self.parameters)


def render_text(
    text: Text, interface: Interface = Interface.PYTHON, language: str = DEFAULT_LANGUAGE
) -> str:
    """Render a `Message`, or return a string unchanged."""
    return text.render(interface, language) if isinstance(text, Message) else text


def label_message(label: Text, message: Message) -> Message:
    """Prefix `message` with the model or series that it is about, keeping its severity."""
    return Message("common.labeled", message.severity, label=label, message=message)


def remove_labels(message: Message) -> Message:
    """Return the message inside any prefixes from `label_message`."""
    while message.code == "common.labeled":
        message = message.parameters["message"]
    return message


def describe_items(items: Sequence[object], max_count: int = 12) -> Message:
    """List the first `max_count` items, followed by the number of others."""
    if (other_count := len(items) - max_count) > 0:
        return Message("common.truncated_list", items=tuple(items[:max_count]), count=other_count)
    return Message("common.list", items=tuple(items))


def list_languages() -> list[str]:
    """Return the codes of the languages that have catalogs."""
    return sorted(path.name for path in LOCALES_DIRECTORY.iterdir() if path.is_dir())


@cache
def load_catalog(language: str, name: str) -> Mapping[str, str | list[str]]:
    """Load `locales/{language}/{name}.toml` as a flat mapping from message codes to entries."""

    def flatten_table(prefix: str, table: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        for key, value in table.items():
            if isinstance(value, dict):
                yield from flatten_table(f"{prefix}.{key}", value)
            else:
                yield f"{prefix}.{key}", value

    text = (LOCALES_DIRECTORY / language / f"{name}.toml").read_text("utf-8")
    return frozendict(flatten_table(name, tomllib.loads(text)))


class _TemplateFormatter(string.Formatter):
    """Formats catalog entries for one interface and language."""

    def __init__(self, interface: Interface, language: str) -> None:
        self.interface, self.language = interface, language
        self.has_unavailable_option = False

    def format_entry(self, code: str, parameters: Mapping[str, Any]) -> str:
        """Format an entry, omitting later sentences that name an option the interface lacks."""
        entry = self.get_entry(code)
        if isinstance(entry, str):
            return self.vformat(entry, (), parameters)
        sentences = [self.vformat(entry[0], (), parameters)]
        for template in entry[1:]:
            formatter = _TemplateFormatter(self.interface, self.language)
            sentence = formatter.vformat(template, (), parameters)
            if sentence and not formatter.has_unavailable_option:
                sentences.append(sentence)
        return self.get_entry("common.separator.space").join(sentences)

    def get_entry(self, code: str) -> Any:
        """Return the entry of `code`, preferring the variant for this interface."""
        catalog = load_catalog(self.language, code.partition(".")[0])
        return catalog.get(f"{code}@{self.interface}", catalog[code])

    def get_field(self, field_name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Resolve `option.NAME` to an `Option`, and any other field to its parameter."""
        if field_name.startswith("option."):
            return Option(field_name.removeprefix("option.")), field_name
        return super().get_field(field_name, args, kwargs)

    def format_field(self, value: Any, format_spec: str) -> str:
        """Format nested messages, options, tuples (as lists) and `plural ONE|MANY` fields."""
        if isinstance(value, Message):
            return value.render(self.interface, self.language)
        if isinstance(value, Option):
            return self.format_option(value.name, format_spec)
        if isinstance(value, tuple):
            separator = self.get_entry(f"common.separator.{format_spec or 'comma'}")
            return separator.join(filter(None, (self.format_field(item, "") for item in value)))
        if format_spec.startswith("plural "):
            singular, plural = format_spec.removeprefix("plural ").split("|")
            return singular if value == 1 else plural
        return format(value, format_spec)

    def format_option(self, name: str, value: str) -> str:
        """Spell the option `name`, with `value` if it is not empty, for this interface."""
        self.has_unavailable_option |= not has_option(self.interface, name)
        match self.interface:
            case Interface.CLI:
                return format_flag(name, value)
            case Interface.PYTHON:
                return format_keyword(name, value)
            case Interface.HTTP:
                return format_request_field(name, value)
            case Interface.WEB | Interface.REPORT:
                catalog = load_catalog(self.language, "controls")
                label = catalog.get(f"controls.label.{name}", name)
                if not value or (value == "True" and name != "dayfirst"):
                    return self.format_entry("controls.reference", {"label": label})
                choice = catalog.get(f"controls.choice.{name}.{value}", value)
                return self.format_entry("controls.selection", {"label": label, "choice": choice})
