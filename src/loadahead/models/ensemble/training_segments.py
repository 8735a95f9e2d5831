"""The lead segments that a fit trains on, chosen to resemble those that it will predict."""

from itertools import groupby

from loadahead.models.features.lead_segments import split_tasks
from loadahead.models.features.origin_lead_matrix import OriginLeadMatrix
from loadahead.models.features.scaled_series import ScaledSeries
from loadahead.models.protocol import Task


def select_training_matrices(series: ScaledSeries, task: Task) -> list[OriginLeadMatrix]:
    """Return the matrices of the first whole day of `task`, so a longer horizon gives the same fit.

    If the task has no whole day, they are those of its first 24 hours.
    """
    matrices = [
        OriginLeadMatrix(series, part.segment, part.day) for part in split_tasks(series, [task])
    ]
    for _, day_matrices in groupby(matrices, lambda matrix: matrix.days_ahead):
        first, *_ = selected = list(day_matrices)
        starts_after_issue = first.segment.start * series.step >= first.segment.latency_seconds
        if selected[-1].segment.stop - first.segment.start == series.slots and starts_after_issue:
            return selected
    stop_lead = matrices[0].segment.start + series.slots
    return [matrix for matrix in matrices if matrix.segment.start < stop_lead]
