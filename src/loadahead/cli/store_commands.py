"""The `store` commands. Their docstrings are their help."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer
lazy import pandas as pd
lazy from rich import box
lazy from rich.table import Table

import loadahead as la
from loadahead.cli.inputs import check_destinations
from loadahead.cli.options import OutputFile, ReportOptions, build_flag, parse_only
from loadahead.cli.terminal import create_console, is_terminal, print_messages
from loadahead.messages import Message
lazy from loadahead.cli.output import send_table

StoreArgument = Annotated[Path, typer.Argument(metavar="STORE", help="The store's directory.")]


def list_revisions(*, directory: StoreArgument, out: OutputFile = None) -> None:
    """List the changes to the data. A terminal gets a summary, and a pipe gets CSV."""
    check_destinations([out], [], ReportOptions(), directory)
    log = la.Store(directory).log()
    send_table(log, out)
    if not is_terminal():
        return
    table = Table("", "Time (UTC)", box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column("Action", overflow="fold", max_width=20)
    table.add_column("Change", overflow="fold")
    for _, row in log.iterrows():
        action = f"{row['action']} {row['source']}"
        if pd.notna(row["reverts"]):
            extent = " onward" if row["action"] == "restore" else ""
            action += f"(reverts {row['reverts']}{extent})"
        change = _describe_change(row).render()
        table.add_row(str(row["revision"]), f"{row['time']:%Y-%m-%d %H:%M}", action, change)
    create_console().print(table)


def undo_revision(*, directory: StoreArgument) -> None:
    """Restore the data from before the last change. Repeat it to go further back."""
    _print_reversal(la.Store(directory).undo())


def redo_revision(*, directory: StoreArgument) -> None:
    """Revert the last undo."""
    _print_reversal(la.Store(directory).redo())


def restore_revision(
    *,
    directory: StoreArgument,
    revision: Annotated[int, typer.Argument(metavar="REVISION", help="Its number in the log.")],
) -> None:
    """Restore the data as it was after a revision. It can be undone."""
    change = _describe_change(la.Store(directory).restore(revision))
    print_messages(Message("store.log.restored", revision=revision, change=change))


def remove_readings(
    *,
    directory: StoreArgument,
    only: Annotated[
        list[str] | None, build_flag("--only", "NAME", "The series. By default all of them.")
    ] = None,
    start: Annotated[
        str | None, build_flag("--from", "TIME", "The first day or interval to remove.")
    ] = None,
    end: Annotated[
        str | None, build_flag("--to", "TIME", "The last day or interval to remove.")
    ] = None,
) -> None:
    """Remove the readings in a range, or a whole series. It can be undone."""
    row = la.Store(directory).remove(only=parse_only(only), start=start, end=end)
    print_messages(Message("store.log.removed", change=_describe_change(row)))


def _print_reversal(row: pd.Series) -> None:
    change = _describe_change(row)
    print_messages(Message("store.log.reverted", revision=int(row["reverts"]), change=change))


def _describe_change(row: pd.Series) -> Message:
    """Summarize a row of `Store.log`."""

    def describe_counts(prefix: str) -> tuple[Message, ...]:
        return tuple(
            Message(f"store.log.count.{kind}", count=int(count))
            for kind in ("added", "replaced", "removed")
            if (count := row[prefix + kind])
        )

    parts = []
    if counts := describe_counts(""):
        parts.append(
            Message("store.log.readings", counts=counts, first=row["first"], last=row["last"])
        )
    if counts := describe_counts("weather_"):
        parts.append(Message("store.log.weather", counts=counts))
    if row["settings"]:
        parts.append(Message("store.log.settings", settings=row["settings"]))
    if row["series"]:
        parts.append(Message("store.log.series", series=row["series"]))
    return Message("store.log.change", parts=tuple(parts))


STORE_COMMANDS: dict[str, Callable[..., None]] = {
    "log": list_revisions,
    "undo": undo_revision,
    "redo": redo_revision,
    "restore": restore_revision,
    "remove": remove_readings,
}
