"""Mapping a function over the series of a fleet. One that fails does not stop the others."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol

from loadahead.data.fleet import Fleet
from loadahead.data.history import History
from loadahead.errors import InputError, InsufficientHistoryError
from loadahead.forecasting.forecast_table import ProgressCallback
from loadahead.messages import Message, Severity, Text, label_message
from loadahead.options import ParallelOptions
from loadahead.parallel.cluster import ClusterLostError
from loadahead.parallel.jobs import RemoteError, run_jobs

# A message about more series than this gives their number, and not their names.
MAX_NAMED_SERIES = 3


class SeriesResult(Protocol):
    @property
    def messages(self) -> Sequence[Message]: ...


@dataclass(frozen=True, eq=False)
class FleetResult[Result: SeriesResult]:
    """The result for each series of `fleet` that has one, and the reason for each that has none.

    `skipped` series are empty, new or retired, which is normal. `failures` are errors.
    """

    fleet: Fleet
    results: dict[str, Result]
    skipped: Mapping[str, Message] = field(default_factory=dict)
    failures: Mapping[str, Message] = field(default_factory=dict)

    @property
    def first_result(self) -> Result:
        return next(iter(self.results.values()))

    @property
    def messages(self) -> tuple[Message, ...]:
        """The series' messages without repeats, and then one for each skipped or failed series."""
        return (
            *merge_series_messages(
                {name: result.messages for name, result in self.results.items()}
            ),
            *(
                Message("workflows.series_skipped", Severity.WARNING, series=name, reason=reason)
                for name, reason in self.skipped.items()
            ),
            *(
                Message("workflows.series_failed", Severity.ERROR, series=name, reason=reason)
                for name, reason in self.failures.items()
            ),
        )


def map_series[Result: SeriesResult](
    fleet: Fleet,
    function: Callable[..., Result],
    options: ParallelOptions,
    progress: ProgressCallback | None = None,
    *,
    load_arguments: Callable[[str], tuple[Any, ...]] = lambda name: (),
    store_result: Callable[[str, Result], Result] = lambda name, result: result,
) -> FleetResult[Result]:
    """Call `function` on each history, in this process or on workers.

    Args:
        fleet: The histories.
        function: Called with a history and its further arguments. It must be picklable.
        options: Where it runs. A single series always runs in this process.
        progress: Called with the number of finished series and the total.
        load_arguments: Returns the further arguments for a series name, just before its job starts.
        store_result: Called in this process with each name and result; returns what is retained.

    Raises:
        Exception: If no series has a result, the first error of the lowest `_rank_error`.
    """

    def create_job(name: str) -> Callable[[], Result]:
        history = fleet[name] if fleet.is_single_series else _copy_for_job(fleet[name])
        return partial(function, history, *load_arguments(name))

    results: dict[str, Result] = {}
    errors: dict[str, Exception] = {}
    for name, result in run_jobs(list(fleet), create_job, options.workers, options.cluster):
        if isinstance(result, Exception):
            errors[name] = result
        else:
            results[name] = store_result(name, result)
        if progress:
            progress(len(results) + len(errors), len(fleet))
    errors = {name: errors[name] for name in fleet if name in errors}
    if not results:
        raise min(errors.values(), key=_rank_error)
    skipped = dict.fromkeys(fleet.empty, Message("workflows.series_empty"))
    failures = dict(fleet.failures)
    for name, error in errors.items():
        reasons = skipped if isinstance(error, InsufficientHistoryError) else failures
        reasons[name] = describe_error(error)
    ordered = {name: results[name] for name in fleet if name in results}
    return FleetResult(fleet, ordered, skipped, failures)


def describe_error(error: Exception) -> Message:
    """Return an `InputError`'s message, or the type and text of any other exception."""
    if isinstance(error, InputError):
        return error.message
    if isinstance(error, RemoteError):
        type_name, text = error.type_name, error.text
    else:
        type_name, text = type(error).__name__, str(error)
    return Message("workflows.unexpected_error", Severity.ERROR, type=type_name, text=text)


def merge_series_messages(messages: Mapping[str, Sequence[Message]]) -> list[Message]:
    """Return each distinct message once, labeled with its series unless it applies to all."""
    names_by_message = defaultdict(list)
    for name, series_messages in messages.items():
        for message in dict.fromkeys(series_messages):
            names_by_message[message].append(name)

    def describe_series(names: list[str]) -> Text:
        if len(names) > MAX_NAMED_SERIES:
            return Message("workflows.series_count", count=len(names))
        return Message("common.list", items=tuple(names))

    return [
        message if len(names) == len(messages) else label_message(describe_series(names), message)
        for message, names in names_by_message.items()
    ]


def _rank_error(error: Exception) -> tuple[bool, bool]:
    """Return a sort key that puts a lost cluster first, then failures, then skips."""
    return not isinstance(error, ClusterLostError), isinstance(error, InsufficientHistoryError)


def _copy_for_job(history: History) -> History:
    """Copy `history`, so that a job's cached arrays are freed with it, and less is pickled."""
    return replace(history, raw_series=None, cleaner=history.cleaner and replace(history.cleaner))
