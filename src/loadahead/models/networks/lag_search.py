"""The stagewise search of Yuan et al.: the embedding, then the lag count, then the unit count.

A last stage, which the paper does not have, selects the weight decay.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

from loadahead.algorithms.embedding import ranked_lags
from loadahead.arrays import Ints
from loadahead.errors import InputError
from loadahead.messages import Message
from loadahead.models.networks.lagged_mlp import LagTrainingSet
from loadahead.parallel.threads import map_in_threads

DIMENSIONS = range(13, 50, 6)
DELAY_HOURS = range(1, 9)
LAG_COUNTS = range(5, 41, 5)
UNIT_COUNTS = (2, 5, 10, 15)
DECAYS = (1, 3, 10, 30, 100)
# The values of the later stages' hyperparameters during the earlier stages.
INITIAL_LAG_COUNT, INITIAL_UNIT_COUNT, INITIAL_DECAY = 20, 10, 10
# The maximum number of rows that a candidate trains on: about the paper's 40 days of hours.
MAX_CANDIDATE_ROWS = 768


@dataclass(frozen=True)
class NetworkShape:
    """A candidate of the search.

    Attributes:
        dimension: The embedding dimension.
        delay: The embedding delay, in hours.
        lags: The number of input lags.
        units: The number of hidden units.
        decay: The weight decay, as `LagTrainingSet.train_network` defines it.
    """

    dimension: int
    delay: int
    lags: int
    units: int
    decay: int = 0


@dataclass(frozen=True, eq=False)
class LagSearchResult:
    """The result of `search_lags`.

    Attributes:
        shape: The best candidate.
        lags: Its input lags in slots, highest score first.
        stages: For each stage, the validation MAE of each candidate, in percent.
    """

    shape: NetworkShape
    lags: Ints
    stages: list[dict[NetworkShape, float]]


def search_lags(
    lag_set: LagTrainingSet, fixed: NetworkShape, *, spaced: bool, use_decay: bool
) -> LagSearchResult:
    """Select the lags and the size of a network by validation MAE.

    Args:
        lag_set: The training and validation data.
        fixed: The values to use. Those of `dimension`, `delay`, `lags` and `units` that are zero
            are searched.
        spaced: Consider only the lags 1, 1 + delay, 1 + 2 delay, and so on.
        use_decay: Search the weight decay. Otherwise it is zero.

    Raises:
        InputError: The history is too short for every candidate embedding.
    """
    deseasonalized = lag_set.training_set.deseasonalized
    series, deviations = deseasonalized.series, deseasonalized.get_training_values()
    stages = []

    def select_lags(shape: NetworkShape) -> Ints:
        delay = shape.delay * series.slots_per_hour
        ranking = ranked_lags(deviations, shape.dimension, delay, lag_set.max_lag, spaced=spaced)
        return ranking[: shape.lags]

    @cache
    def evaluate_shape(shape: NetworkShape) -> float:
        lags = select_lags(shape)
        network, _ = lag_set.train_network(lags, shape.units, shape.decay, MAX_CANDIDATE_ROWS)
        return lag_set.compute_mae(network, lag_set.validation_days)

    def run_stage(shapes: list[NetworkShape]) -> NetworkShape:
        stages.append(dict(zip(shapes, map_in_threads(evaluate_shape, shapes), strict=True)))
        # Errors are rounded, so that floating-point error does not break a tie.
        return min(shapes, key=lambda shape: round(evaluate_shape(shape), 9))

    embeddings = [
        NetworkShape(
            dimension,
            delay,
            lags=fixed.lags or INITIAL_LAG_COUNT,
            units=fixed.units or INITIAL_UNIT_COUNT,
            decay=INITIAL_DECAY if use_decay else 0,
        )
        for dimension, delay in product(
            _list_values(fixed.dimension, DIMENSIONS), _list_values(fixed.delay, DELAY_HOURS)
        )
        if (dimension - 1) * delay * series.slots_per_hour + lag_set.max_lag < len(deviations)
    ]
    if not embeddings:
        day_count = len(deviations) // series.slots
        raise InputError(Message("networks.embedding_too_long", day_count=day_count))
    lag_counts = _list_values(fixed.lags, LAG_COUNTS)
    unit_counts = _list_values(fixed.units, UNIT_COUNTS)
    best = run_stage(embeddings)
    best = run_stage([replace(best, lags=count) for count in lag_counts])
    best = run_stage([replace(best, units=count) for count in unit_counts])
    if use_decay:
        best = run_stage([replace(best, decay=decay) for decay in DECAYS])
    return LagSearchResult(best, select_lags(best), stages)


def _list_values(fixed_value: int, grid: Iterable[int]) -> list[int]:
    """Return only `fixed_value`, or the whole `grid` if that is zero."""
    return [fixed_value] if fixed_value else list(grid)
