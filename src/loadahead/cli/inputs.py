"""Reading a command's files, after checking that no output could overwrite one."""

import glob
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from loadahead.cli.options import ReportOptions
from loadahead.cli.terminal import print_messages, show_progress
from loadahead.errors import InputError
from loadahead.messages import Message
from loadahead.options import ReadOptions, Source
lazy from loadahead.data.fleet import Fleet
lazy from loadahead.io.readers.formats.streams import STANDARD_INPUT_PATH, BufferedStream
lazy from loadahead.io.writers.atomic_write import (
    check_destination,
    check_output_directory,
    check_outside_store,
)
lazy from loadahead.reports.page import HTML_SUFFIXES
lazy from loadahead.reports.translation import get_translator
lazy from loadahead.results import check_layout
lazy from loadahead.workflows.ingest import ingest_sources


def read_inputs(
    files: Sequence[Source] | None,
    options: ReadOptions,
    output_file: Path | None,
    report_options: ReportOptions,
    *,
    output_directory: Path | None = None,
    layout: str = "long",
    is_read_only: bool = False,
    check: Callable[[Fleet], object] = lambda fleet: None,
) -> Fleet:
    """Read the load `files`, and print how they were read.

    Unless `is_read_only`, this may change a store, so the caller validates all other options first,
    or in `check`.
    """
    check_layout(layout)
    load_files, options = resolve_inputs(files, options)
    sources = (*load_files, *options.weather, options.calendar)
    inputs = [Path(source) for source in sources if isinstance(source, os.PathLike)]
    check_destinations([output_file], inputs, report_options, options.store, output_directory)
    with show_progress("Reading"):
        result = ingest_sources(load_files, options, check, is_read_only=is_read_only)
    tables = result.fleet.first_history.describe_sources()
    contents = result.fleet.describe_contents()
    if options.store and inputs and not is_read_only:
        count = result.added_reading_count
        summary = Message("cli.read_into_store", sources=tables, count=count, contents=contents)
    elif options.weather:
        summary = Message("cli.read_with_weather", sources=tables, contents=contents)
    else:
        summary = Message("cli.read", sources=tables, contents=contents)
    print_messages(summary, *result.store_messages)
    if options.store and inputs and is_read_only:
        print_messages(Message("ingest.not_stored"))
    return result.fleet


def resolve_inputs(
    files: Sequence[Source] | None, options: ReadOptions
) -> tuple[list[Source], ReadOptions]:
    """Expand the patterns in `files` and `options`, and buffer `-` and pipes for repeated reads."""
    load_files, weather_files = _expand_patterns(files or []), _expand_patterns(options.weather)
    calendar = None if options.calendar is None else _buffer_stream(options.calendar)
    sources = (*load_files, *weather_files, calendar)
    streams = [source for source in sources if isinstance(source, BufferedStream)]
    if streams.count(BufferedStream(STANDARD_INPUT_PATH)) > 1:
        raise InputError(Message("cli.repeated_standard_input"))
    return load_files, replace(options, weather=tuple(weather_files), calendar=calendar)


def check_destinations(
    output_files: list[Path | None],
    input_files: list[Path],
    report_options: ReportOptions,
    store: Path | None = None,
    output_directory: Path | None = None,
) -> None:
    """Raise `InputError` if an output cannot be written, or would damage an input or `store`."""
    get_translator(report_options.lang)
    if report := report_options.report:
        if report.name.startswith("--"):
            raise InputError(Message("cli.report_without_name"))
        check_destination(report, input_files, HTML_SUFFIXES)
    if output_directory:
        check_output_directory(output_directory, input_files)
    for path in filter(None, output_files):
        check_destination(path, input_files)
    for path in filter(None, [*output_files, report, output_directory]):
        check_outside_store(path, store)


def _expand_patterns(sources: Sequence[Source]) -> list[Source]:
    """Expand `*` and `?`, which Windows shells do not, and skip Excel's `~$` lock files."""
    expanded: list[Source] = []
    for source in sources:
        path = str(source)
        is_literal = isinstance(source, BufferedStream) or os.path.lexists(path)
        matches = [] if is_literal else sorted(glob.glob(path.replace("[", "[[]")))  # noqa: PTH207
        files = [file for file in map(Path, matches) if not file.name.startswith("~$")]
        expanded += files or [_buffer_stream(source)]
    return expanded


def _buffer_stream(source: Source) -> Source:
    """Return a `BufferedStream` if `source` is `-` or a pipe, and otherwise its path."""
    if isinstance(source, BufferedStream):
        return source
    path = STANDARD_INPUT_PATH if str(source) == "-" else Path(str(source))
    return BufferedStream(path) if path == STANDARD_INPUT_PATH or path.is_fifo() else path
