"""Errors that a user can correct."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
lazy from difflib import get_close_matches
lazy from importlib.metadata import requires

from loadahead.messages import Message, Severity, Text


class InputError(ValueError):
    """A file, table or option cannot be used. The text names the cause and the fix.

    `message` is the same as data, for other interfaces and languages to render.
    """

    def __init__(self, message: Text = "") -> None:
        if not isinstance(message, Message):
            message = Message("common.text", text=str(message))
        self.message = message.with_severity(Severity.ERROR)
        super().__init__(self.message.render())


class InsufficientHistoryError(InputError):
    """A series has too few readings at the requested time. A fleet skips such a series."""


class AmbiguousInputError(InputError):
    """A file can be read in several ways until the `read` option `keyword` is set.

    `choices` lists the candidate values, and is empty if the value is free text.
    """

    def __init__(self, message: Text, keyword: str = "", choices: Iterable[object] = ()) -> None:
        super().__init__(message)
        self.keyword, self.choices = keyword, list(choices)


class OutputRedirectedError(InputError):
    """`locked_path` could not be replaced, so the output was written to `path`."""

    def __init__(self, locked_path: Path, path: Path) -> None:
        super().__init__(Message("common.output_redirected", locked_path=locked_path, path=path))
        self.locked_path, self.path = locked_path, path

    def __reduce__(self) -> tuple[type, tuple[Path, Path]]:
        return type(self), (self.locked_path, self.path)


def format_suggestions(value: object, choices: Iterable[str] | Mapping[str, str]) -> Text:
    """Return a "Did you mean" sentence for the `choices` that resemble `value`, or "" if none do.

    If `choices` is a mapping, its keys are matched and its values are suggested.
    """
    suggestions = choices if isinstance(choices, Mapping) else {name: name for name in choices}
    by_key = {key.lower(): suggestion for key, suggestion in suggestions.items()}
    query = str(value).lower()
    prefixed = [key for key in by_key if query and key.startswith(query)]
    keys = [query] if query in by_key else prefixed[:3] or get_close_matches(query, by_key, 2, 0.75)
    matches = tuple(dict.fromkeys(by_key[key] for key in keys))
    return Message("common.suggestion", matches=matches) if matches else ""


def build_missing_extra_error(feature: Text, extra: str) -> InputError:
    """Build the error for a `feature` whose optional dependency group `extra` is not installed.

    It lists the group's own requirements, because "loadahead" on a package index may be another
    project.
    """
    requirements = (line.partition(";") for line in requires("loadahead") or [])
    # Double quotes are the only ones that cmd.exe accepts.
    packages = " ".join(
        f'"{requirement.strip()}"'
        for requirement, _, marker in requirements
        if re.search(rf"extra == .{extra}\b", marker)
    )
    return InputError(
        Message("common.missing_extra", feature=feature, extra=extra, packages=packages)
    )
