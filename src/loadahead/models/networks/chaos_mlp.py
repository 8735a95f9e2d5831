"""`chaos-mlp` (Yuan et al.): a perceptron on lags that are selected in a delay embedding.

It is trained by Levenberg-Marquardt (LM), and then refined by differential evolution (DE) or
particle swarm optimization (PSO).
"""

from dataclasses import dataclass, replace
from typing import override

import numpy as np

from loadahead.algorithms.search import DifferentialEvolution, ParticleSwarm, Problem, SearchResult
from loadahead.arrays import Floats, Ints
from loadahead.data.time_grid import HOUR
from loadahead.messages import Message
from loadahead.models.hyperparameters import declare_choice, declare_range
from loadahead.models.networks.deseasonalization import DeseasonalizedLoad
from loadahead.models.networks.lag_search import (
    MAX_CANDIDATE_ROWS,
    LagSearchResult,
    NetworkShape,
    search_lags,
)
from loadahead.models.networks.lagged_mlp import LaggedNetwork, LagTrainingSet
from loadahead.models.networks.protocol import Forecaster, WindowBatch
from loadahead.models.networks.recursive_model import RecursiveModel
from loadahead.models.networks.training_set import (
    HOLDOUT_PERIOD_DAYS,
    TrainingSet,
    select_holdout_days,
)

# With more candidates than this, lags are selected for spurious correlations.
MAX_LAG_SECONDS = 200 * HOUR
# The longest lag is also limited to the length of the history divided by this.
MIN_HISTORY_TO_LAG_RATIO = 4
OPTIMIZERS = frozendict(de=DifferentialEvolution, pso=ParticleSwarm)
# The paper's population size and stopping tolerance.
POPULATION_SIZE, REFINEMENT_TOLERANCE = 50, 4e-7
MAX_REFINEMENT_ROWS = 4 * MAX_CANDIDATE_ROWS
# The standard deviation of the initial population around the LM weights, if it is "nearby".
PERTURBATION_STD = 0.01


@dataclass(frozen=True, eq=False)
class ChaosForecaster:
    """A `Forecaster` with the diagnostics of its training.

    Attributes:
        network: The final network.
        search: The search that selected its lags and size.
        trace: The validation MSE of LM, initially and after each epoch.
        refinement: The result of DE or PSO, or None if there was no refinement.
        is_refinement_used: Whether `network` has the refined weights, not those of LM.
    """

    network: LaggedNetwork
    search: LagSearchResult
    trace: Floats
    refinement: SearchResult | None
    is_refinement_used: bool

    @property
    def window_length(self) -> int:
        """The number of slots read before an origin."""
        return int(self.network.lags.max())

    @property
    def messages(self) -> tuple[Message, ...]:
        """Empty, because its training has no fallback."""
        return ()

    def predict_deviations(self, batch: WindowBatch) -> Floats:
        """Predict the deviations from each origin of `batch`, (rows, horizon_steps)."""
        return self.network.predict_recursively(batch.windows, batch.horizon_steps)


@dataclass(frozen=True, kw_only=True)
class ChaosMlp(RecursiveModel):
    """A lag search, followed by LM training and an optional refinement of the weights.

    Those of `dimension`, `delay`, `lags` and `units` that are zero are searched.
    """

    dimension: int = declare_range(0, 0, 1000)
    """The embedding dimension."""
    delay: int = declare_range(0, 0, 168)
    """The embedding delay, in hours."""
    lags: int = declare_range(0, 0, 100)
    """The number of input lags."""
    units: int = declare_range(0, 0, 40)
    """The number of hidden units."""
    decay: bool = True
    """Use weight decay, unlike the paper. Without it, a day of recursion often diverges."""
    candidates: str = declare_choice("all", "spaced")
    """The candidate lags: all, or only 1, 1 + delay, 1 + 2 delay, and so on."""
    strategy: str = declare_choice("recursive", "direct")
    """One output that is applied recursively, or one output per lead."""
    split: str = declare_choice("spread", "last-day", "80/10/10")
    """The held-out days: every fifth day, the last day, or the last two tenths."""
    refine: str = declare_choice("de", "pso", "none")
    """The optimizer that refines the LM weights."""
    generations: int = declare_range(100, 0, 10_000)
    """The maximum number of iterations of the refinement. The default is the paper's."""
    population: str = declare_choice("uniform", "nearby")
    """The initial members other than the LM weights: uniform on [-1, 1], or perturbed copies."""
    guard: bool = True
    """Refine on the training days too, and accept the result only if it lowers the MAE on separate
    held-out days."""

    @override
    def train_forecaster(
        self, deseasonalized: DeseasonalizedLoad, horizon_steps: int, seed: int
    ) -> tuple[Forecaster, Ints]:
        lag_set = self._build_lag_set(deseasonalized, horizon_steps, seed)
        search = search_lags(
            lag_set,
            NetworkShape(self.dimension, self.delay, self.lags, self.units),
            spaced=self.candidates == "spaced",
            use_decay=self.decay,
        )
        network, trace = lag_set.train_network(search.lags, search.shape.units, search.shape.decay)
        refinement, is_accepted = None, False
        if self.refine != "none":
            refinement = self._refine_weights(lag_set, network, seed)
            perceptron = network.perceptron.replace_weights(refinement.point)
            refined = replace(network, perceptron=perceptron)
            is_accepted = not self.guard or (
                lag_set.compute_mae(refined, lag_set.guard_days)
                < lag_set.compute_mae(network, lag_set.guard_days)
            )
            if is_accepted:
                network = refined
        forecaster = ChaosForecaster(network, search, trace, refinement, is_accepted)
        return forecaster, lag_set.holdout_days

    def _build_lag_set(
        self, deseasonalized: DeseasonalizedLoad, horizon_steps: int, seed: int
    ) -> LagTrainingSet:
        series = deseasonalized.series
        history_slots = series.fitted_slot - series.first_slot
        max_lag = min(MAX_LAG_SECONDS // series.step, history_slots // MIN_HISTORY_TO_LAG_RATIO)
        # Windows are padded with zeros before the history. That approximates a deviation from the
        # profile, but not the load itself, so without a profile those origins are skipped.
        warm_up_slots = 0 if deseasonalized.has_profile else max_lag
        training_set = TrainingSet(deseasonalized, horizon_steps, seed, warm_up_slots)
        output_count = horizon_steps if self.strategy == "direct" else 1
        validation_days, guard_days = self._split_days(training_set.full_days)
        return LagTrainingSet(training_set, max_lag, output_count, validation_days, guard_days)

    def _split_days(self, days: Ints) -> tuple[Ints, Ints]:
        """Select the validation days and the guard days from `days`, sorted latest first."""
        if self.split == "spread":
            return select_holdout_days(days), days[3 :: 2 * HOLDOUT_PERIOD_DAYS]
        if self.split == "last-day":
            return days[:1], days[1:2] if self.guard else days[:0]
        tenth = max(round(len(days) / 10), 1)
        return days[tenth : 2 * tenth], days[:tenth]

    def _refine_weights(
        self, lag_set: LagTrainingSet, network: LaggedNetwork, seed: int
    ) -> SearchResult:
        """Minimize the MSE over the weights, from a population that includes those of `network`."""
        target_mask = lag_set.validation_mask
        if self.guard:
            target_mask = target_mask | lag_set.training_mask
        examples = lag_set.build_examples(network, target_mask, MAX_REFINEMENT_ROWS)
        perceptron = network.perceptron

        def evaluate_population(members: Floats) -> Floats:
            return np.array(
                [perceptron.replace_weights(weights).compute_mse(*examples) for weights in members]
            )

        start, bound = perceptron.weights[None], np.ones(len(perceptron.weights))
        if self.population == "nearby":
            rng = np.random.default_rng(seed)
            noise = rng.normal(0, PERTURBATION_STD, (POPULATION_SIZE - 1, len(bound)))
            start = np.vstack([start, start + noise])
        optimizer = OPTIMIZERS[self.refine](
            size=POPULATION_SIZE, rounds=self.generations, tolerance=REFINEMENT_TOLERANCE
        )
        problem = Problem(evaluate_population, -bound, bound, start, confined=False)
        return optimizer.minimise(problem, seed)
