"""Terminal output. Results go to standard output; messages and progress to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer
from rich.console import Console
lazy import rich.progress

from loadahead.errors import InputError
from loadahead.interfaces import Interface
from loadahead.messages import Message, Severity
lazy from loadahead.parallel.cluster import ClusterLostError

PARTIAL_FAILURE_STATUS = 3
STYLES = {Severity.INFO: "dim", Severity.WARNING: "bold yellow", Severity.ERROR: "bold red"}


def create_console(*, stderr: bool = False) -> Console:
    """Create a console without markup, so that a column named "[bold]" is printed as it is."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def is_terminal() -> bool:
    """Return whether standard output is a terminal."""
    return sys.stdout.isatty()


def print_messages(*messages: Message) -> None:
    """Print to standard error. Warnings and errors have a color, and a prefix for plain logs."""
    console = create_console(stderr=True)
    for message in messages:
        severity = message.severity
        line = Message(f"cli.severity.{severity.name.lower()}", message=message)
        # One line each in a log. An error is never wrapped, as it may hold a command to copy.
        is_one_line = severity is Severity.ERROR or not console.is_terminal
        console.print(line.render(Interface.CLI), style=STYLES[severity], soft_wrap=is_one_line)


@contextmanager
def report_input_errors() -> Iterator[None]:
    """Turn an `InputError` into one line and exit status 1, or 3 if a cluster was lost."""
    try:
        yield
    except InputError as error:
        print_messages(error.message)
        is_partial = isinstance(error, ClusterLostError)
        raise typer.Exit(PARTIAL_FAILURE_STATUS if is_partial else 1) from None


def run_all_steps(*steps: Callable[[], object]) -> None:
    """Run every step before raising, so that one failed output does not prevent the others."""
    input_errors: list[Message] = []
    pipe_errors: list[BaseException] = []
    for step in steps:
        try:
            step()
        except InputError as error:
            input_errors.append(error.message)
        except (BrokenPipeError, SystemExit) as error:  # Rich exits on a closed pipe.
            pipe_errors.append(error)
    print_messages(*input_errors)
    if pipe_errors:
        raise pipe_errors[0]
    if input_errors:
        raise typer.Exit(1)


@contextmanager
def show_progress(title: str) -> Iterator[Callable[[int, int], None]]:
    """Show a progress bar on a terminal, and yield a callback for (finished, total) counts."""
    if not (console := create_console(stderr=True)).is_terminal:
        yield lambda finished, total: None
        return
    columns = (
        rich.progress.SpinnerColumn(),
        title,
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TimeElapsedColumn(),
    )
    with rich.progress.Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task(title, total=None)
        yield lambda finished, total: bar.update(task, completed=finished, total=total)
