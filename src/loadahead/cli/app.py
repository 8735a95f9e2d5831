"""The Typer application, and the setup of its process."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Callable, Sequence
from typing import Annotated, Any, override

import typer
from typer.core import TyperGroup

import loadahead as la
from loadahead.cli import commands
from loadahead.cli.demo import run_demo
from loadahead.cli.options import SWITCH_METAVAR, expand_option_groups
from loadahead.cli.store_commands import STORE_COMMANDS
from loadahead.cli.terminal import report_input_errors
from loadahead.parallel.allocator import configure_allocator

COMMANDS: dict[str, Callable[..., None]] = {
    "demo": run_demo,
    "forecast": commands.run_forecast,
    "backtest": commands.run_backtest,
    "study": commands.run_study,
    "convert": commands.run_convert,
    "inspect": commands.run_inspect,
    "issued": commands.list_issued,
    "serve": commands.start_server,
}


class CommandGroup(TyperGroup):
    @override
    def main(self, args: Sequence[str] | None = None, *others: Any, **options: Any) -> Any:
        """Pass the arguments explicitly on Windows, which turns off Typer's glob expansion.

        It would also expand `--load "feeder *"`. `cli.inputs` expands only patterns of files.
        """
        if args is None and sys.platform == "win32":
            args = list(map(os.path.expanduser, sys.argv[1:]))
        return super().main(args, *others, **options)


app = typer.Typer(
    cls=CommandGroup,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="For example: loadahead forecast load.csv --weather weather.csv --country CN",
)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"loadahead {la.__version__}")
        raise typer.Exit


@app.callback()
def configure_process(
    version: Annotated[
        bool,
        typer.Option(
            "--version",
            callback=_print_version,
            metavar=SWITCH_METAVAR,
            help="Show the version and exit.",
        ),
    ] = False,
) -> None:
    """Short-term electric load forecasting: tomorrow's curve, with a prediction interval."""
    configure_allocator()
    atexit.register(gc.freeze)  # Skips the garbage collection at exit.
    # When redirected on Windows, it has the local code page, which may lack a series' name.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


for name, command in COMMANDS.items():
    app.command(name)(report_input_errors()(expand_option_groups(command)))

store_app = typer.Typer(
    no_args_is_help=True, help="List, undo or remove changes to a store's data."
)
for name, command in STORE_COMMANDS.items():
    store_app.command(name)(report_input_errors()(command))
app.add_typer(store_app, name="store")
