"""Conventional implementations of the two LSTM methods, as the baseline for `fit_speed.py`.

They use `torch.nn.LSTM` on sliding one-day windows of single readings, vmdpy on each window, and
sequential training of the search candidates. Two techniques that the papers do not mention are
added, because they lower the error: the network predicts the change from the last reading, and
training stops early, with every fifth day as the validation set.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from time import perf_counter
from typing import override

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from vmdpy import VMD

from loadahead.algorithms.search import Hummingbirds, Problem
from loadahead.arrays import Floats, Ints

DAY_STEPS, WEEK_STEPS, MODE_COUNT = 96, 672, 5
BATCH_SIZE, MAX_EPOCHS, LEARNING_RATE = 64, 200, 0.003
POPULATION_SIZE, SEARCH_ITERATIONS, CANDIDATE_COUNT = 5, 10, 56
# The days of a regime with fewer training days are forecast by a network trained on all days.
MIN_REGIME_DAYS, FALLBACK_REGIME = 5, -1


@dataclass(frozen=True)
class ForecastProblem:
    """A series, its split into training and test data, and the early stopping criterion.

    Attributes:
        load: Whole days of 15-minute readings, without gaps.
        training_steps: The number of leading readings that are training data.
        horizon_steps: The number of readings in each forecast.
        max_stalled_epochs: Training stops after this many epochs without a lower validation loss.
    """

    load: Floats
    training_steps: int
    horizon_steps: int
    max_stalled_epochs: int

    @property
    def test_origins(self) -> Ints:
        """The index in `load` of the first reading of each test forecast."""
        return np.arange(self.training_steps, len(self.load), self.horizon_steps)

    def get_training_origins(self, window_steps: int) -> Ints:
        """Return the origins that follow `window_steps` readings and have only training targets."""
        return np.arange(window_steps, self.training_steps - self.horizon_steps + 1)


class LstmNetwork(torch.nn.Module):
    """An LSTM with a linear output layer. Maps (batch, steps) to (batch, `horizon_steps`)."""

    def __init__(
        self, unit_count: int, layer_count: int, horizon_steps: int, *, bidirectional: bool
    ) -> None:
        super().__init__()
        self.direction_count = 2 if bidirectional else 1
        self.lstm = torch.nn.LSTM(
            1, unit_count, layer_count, batch_first=True, bidirectional=bidirectional
        )
        self.output = torch.nn.Linear(unit_count * self.direction_count, horizon_steps)

    @override
    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        _, (states, _) = self.lstm(windows[..., None])
        return self.output(torch.cat(list(states[-self.direction_count :]), dim=1))


def train_network(
    network: LstmNetwork,
    learning_rate: float,
    windows: Floats,
    targets: Floats,
    origins: Ints,
    max_stalled_epochs: int,
) -> tuple[Callable[[Floats], Floats], float]:
    """Train `network` with Adam and early stopping.

    Args:
        network: Modified in place.
        learning_rate: Adam's learning rate.
        windows: The readings before each origin, shape (origins, window steps).
        targets: The readings from each origin on, shape (origins, horizon steps).
        origins: The index of each row's first target, which determines the row's day.
        max_stalled_epochs: See `ForecastProblem`.

    Returns:
        A function from windows to forecasts that uses the best epoch, and its validation loss.
    """
    changes = targets - windows[:, -1:]
    input_mean, input_std, change_std = windows.mean(), windows.std(), changes.std()
    inputs = torch.tensor((windows - input_mean) / input_std, dtype=torch.float32)
    scaled_changes = torch.tensor(changes / change_std, dtype=torch.float32)
    days = origins // DAY_STEPS
    is_validation = np.isin(days, np.unique(days)[-2::-5])
    training_rows = torch.tensor(np.flatnonzero(~is_validation))
    optimizer = torch.optim.Adam(network.parameters(), learning_rate)
    losses: list[float] = []
    best_network = network
    while (
        len(losses) < MAX_EPOCHS
        and len(losses) - np.argmin([*losses, np.inf]) <= max_stalled_epochs
    ):
        for batch in training_rows[torch.randperm(len(training_rows))].split(BATCH_SIZE):
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(network(inputs[batch]), scaled_changes[batch]).backward()
            optimizer.step()
        with torch.no_grad():
            residuals = network(inputs[is_validation]) - scaled_changes[is_validation]
            losses.append(float(residuals.square().mean()))
        if losses[-1] == min(losses):
            best_network = deepcopy(network)

    def predict_windows(test_windows: Floats) -> Floats:
        test_inputs = torch.tensor((test_windows - input_mean) / input_std, dtype=torch.float32)
        with torch.no_grad():
            return test_windows[:, -1:] + change_std * best_network(test_inputs).numpy()

    return predict_windows, min(losses)


def run_mkfc_bilstm(problem: ForecastProblem, day_regimes: Ints) -> tuple[Floats, float]:
    """Train one BiLSTM for each weather regime. The clustering for `day_regimes` is not timed.

    Returns:
        The forecasts, shape (test origins, horizon steps), and the fit time in seconds.
    """
    torch.manual_seed(0)
    windows = sliding_window_view(problem.load, DAY_STEPS)
    targets = sliding_window_view(problem.load, problem.horizon_steps)
    training_origins, test_origins = problem.get_training_origins(DAY_STEPS), problem.test_origins
    training_regimes = day_regimes[1 : problem.training_steps // DAY_STEPS]
    labels, day_counts = np.unique(training_regimes, return_counts=True)
    has_enough_days = np.isin(day_regimes, labels[day_counts >= MIN_REGIME_DAYS])
    day_regimes = np.where(has_enough_days, day_regimes, FALLBACK_REGIME)
    forecasts = np.empty((len(test_origins), problem.horizon_steps))
    start_time = perf_counter()
    for regime in np.unique(day_regimes):
        origins = training_origins
        if regime != FALLBACK_REGIME:
            origins = origins[day_regimes[origins // DAY_STEPS] == regime]
        predict_windows, _ = train_network(
            LstmNetwork(32, 3, problem.horizon_steps, bidirectional=True),
            LEARNING_RATE,
            windows[origins - DAY_STEPS],
            targets[origins],
            origins,
            problem.max_stalled_epochs,
        )
        if (is_in_regime := day_regimes[test_origins // DAY_STEPS] == regime).any():
            forecasts[is_in_regime] = predict_windows(
                windows[test_origins[is_in_regime] - DAY_STEPS]
            )
    return forecasts, perf_counter() - start_time


def run_vmd_aha_lstm(problem: ForecastProblem, timed_candidate_count: int) -> tuple[Floats, float]:
    """Search for hyperparameters, and train one LSTM for each VMD component.

    Only the first `timed_candidate_count` candidates are trained.

    Returns:
        The forecasts, shape (test origins, horizon steps), and the fit time in seconds,
        extrapolated to `CANDIDATE_COUNT` candidates.
    """
    torch.manual_seed(0)
    start_time = perf_counter()
    components = _decompose_windows(problem.load, np.arange(WEEK_STEPS, problem.training_steps + 1))
    origins = problem.get_training_origins(WEEK_STEPS)
    windows = components[:, : len(origins)]
    targets = sliding_window_view(components[:, 1:, -1], problem.horizon_steps, axis=1)
    # As in the built-in model, one search serves all components, on their interleaved examples.
    interleaved = np.arange(len(origins)) % len(components), np.arange(len(origins))
    means, stds = windows.mean(axis=(1, 2), keepdims=True), windows.std(axis=(1, 2), keepdims=True)
    search_windows, search_targets = (((x - means) / stds)[interleaved] for x in (windows, targets))
    candidate_seconds: list[float] = []

    def train_candidate(
        point: Floats, windows: Floats, targets: Floats
    ) -> tuple[Callable[[Floats], Floats], float]:
        """`point` in [0, 1]^2 encodes 8 to 128 units and a learning rate of 1e-4 to 0.1."""
        unit_count, learning_rate = round(8 * 16 ** point[0]), 1e-4 * 1000 ** point[1]
        network = LstmNetwork(unit_count, 1, problem.horizon_steps, bidirectional=False)
        return train_network(
            network, learning_rate, windows, targets, origins, problem.max_stalled_epochs
        )

    def compute_loss(point: Floats) -> float:
        if len(candidate_seconds) == timed_candidate_count:
            return np.inf
        candidate_start_time = perf_counter()
        _, loss = train_candidate(point, search_windows, search_targets)
        candidate_seconds.append(perf_counter() - candidate_start_time)
        return loss

    search = Problem(lambda points: np.array([*map(compute_loss, points)]), np.zeros(2), np.ones(2))
    best_point = Hummingbirds(size=POPULATION_SIZE, rounds=SEARCH_ITERATIONS).minimise(search).point
    predictors = [
        train_candidate(best_point, component_windows, component_targets)[0]
        for component_windows, component_targets in zip(windows, targets, strict=True)
    ]
    skipped_seconds = (CANDIDATE_COUNT - timed_candidate_count) * float(np.mean(candidate_seconds))
    fit_seconds = perf_counter() - start_time + skipped_seconds
    test_components = _decompose_windows(problem.load, problem.test_origins)
    forecasts = [predict(x) for predict, x in zip(predictors, test_components, strict=True)]
    return np.sum(forecasts, axis=0), fit_seconds


def _decompose_windows(load: Floats, stops: Ints) -> Floats:
    """Decompose the week of `load` before each index in `stops`.

    Returns:
        The last day of each mode and of the residual, shape (modes + 1, stops, `DAY_STEPS`).
    """

    def decompose_week(week: Floats) -> Floats:
        modes, _, center_frequencies = VMD(week / week.std(), 2000, 0, MODE_COUNT, 0, 1, 1e-7)
        modes = week.std() * modes[center_frequencies[-1].argsort()]
        return np.vstack([modes, week - modes.sum(axis=0)])[:, -DAY_STEPS:]

    return np.stack([decompose_week(load[stop - WEEK_STEPS : stop]) for stop in stops], axis=1)
