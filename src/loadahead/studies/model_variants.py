"""The models that a study compares, each with the hyperparameters that define its table row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, override

from loadahead.arrays import coalesce_arrays
from loadahead.models.base import RollingOriginPredictions
from loadahead.models.features.origin_lead_matrix import OriginLeadMatrix
from loadahead.models.naive import Naive

type TrainedForecasters = Mapping[str, Any]
"""By label, the forecasters of the preceding variants, trained on the same days and seed."""

# The papers' networks forecast the load itself, and not its deviation from a seasonal profile.
NO_DESEASONALIZATION = frozendict(baseline="none")


@dataclass(frozen=True, eq=False)
class ModelVariant:
    """One row of a study's tables.

    Attributes:
        label: The row's name. If it is more than a model name, it needs a `[label]` entry in the
            studies catalog.
        model: The name of a built-in model.
        settings: Hyperparameters that override the user's.
        adapt_model: Returns the model to fit, for example with the result of an earlier search.
        is_stochastic: Whether it is fitted once for each seed, or only with the first.
        has_leakage: Whether its inputs contain the test data, so that it is only a control.
    """

    label: str
    model: str
    settings: Mapping[str, object] = frozendict()
    adapt_model: Callable[[Any, TrainedForecasters], Any] = lambda model, forecasters: model
    is_stochastic: bool = True
    has_leakage: bool = False


@dataclass(frozen=True, kw_only=True)
class PreviousDayNaive(Naive):
    """Repeats the same time of the latest available day, and falls back to `Naive` in its gaps."""

    @override
    def predict_all_origins(
        self, parameters: bool, matrix: OriginLeadMatrix
    ) -> RollingOriginPredictions:
        fallback = super().predict_all_origins(parameters, matrix)
        target_slots = matrix.origins[matrix.first_predicted_row :, None] + matrix.leads
        lag_slots = matrix.target_lag_days * matrix.series.slots
        previous_day = matrix.series.get_values(target_slots - lag_slots)
        return fallback._replace(medians=coalesce_arrays(previous_day, fallback.medians))


BASELINES = (
    ModelVariant("naive", "naive", is_stochastic=False),
    ModelVariant(
        "same time yesterday",
        "naive",
        adapt_model=lambda *_: PreviousDayNaive(),
        is_stochastic=False,
    ),
    ModelVariant(
        "typical day, no network", "bp", {"steps": 0, "baseline": "typical"}, is_stochastic=False
    ),
    ModelVariant("linear", "linear", is_stochastic=False),
    ModelVariant("auto", "auto", is_stochastic=False),
)
