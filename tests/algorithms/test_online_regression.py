import numpy as np
import pytest
from sklearn.linear_model import Ridge

from loadahead.algorithms.online_regression import (
    CHUNK_ROWS,
    predict_batched_ridges,
    predict_online_ridge,
    predict_pooled_ridge,
)

ROW_COUNT, FIRST_ROW = 170, 20
PENALTY = np.full(4, 2.0)


def make_regression_data(*task_shape):
    """Return inputs of shape (rows, *task_shape, 4), noisy linear targets and sample weights."""
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(ROW_COUNT, *task_shape, 4))
    targets = inputs @ [1, -2, 0, 0.5] + rng.normal(size=(ROW_COUNT, *task_shape))
    return inputs, targets, rng.choice([0, 0.3, 1], size=targets.shape)


def fit_reference_ridge(inputs, targets, weights):
    ridge = Ridge(PENALTY[0], fit_intercept=False)
    return ridge.fit(inputs.reshape(-1, 4), targets.ravel(), weights.ravel())


@pytest.mark.parametrize("delay", [1, 2, 9])
@pytest.mark.parametrize("half_life", [30, np.inf])
def test_online_ridge_equals_weighted_ridge_refitted_for_each_row(delay, half_life):
    inputs, targets, weights = make_regression_data()
    predictions = predict_online_ridge(
        inputs, targets, weights, delay=delay, first=FIRST_ROW, half_life=half_life, penalty=PENALTY
    )
    for row in range(FIRST_ROW, ROW_COUNT, 7):
        training = np.arange(row - delay + 1)
        last_solved_row = row - (row - FIRST_ROW) % CHUNK_ROWS - delay
        decay = 0.5 ** ((last_solved_row - training) / half_life)
        ridge = fit_reference_ridge(inputs[training], targets[training], weights[training] * decay)
        expected = ridge.predict(inputs[[row]])[0]
        assert predictions[row - FIRST_ROW] == pytest.approx(expected, abs=1e-8)


def test_pooled_ridge_equals_one_ridge_on_earlier_rows_of_all_tasks():
    inputs, targets, weights = make_regression_data(3)
    predictions = predict_pooled_ridge(
        inputs, targets, weights, delay=2, first=FIRST_ROW, stride=5, half_life=40, penalty=PENALTY
    )
    for row in range(FIRST_ROW, ROW_COUNT, 11):
        training = np.arange(row - (row - FIRST_ROW) % 5 - 1)
        decay = 0.5 ** ((training[-1] - training) / 40)[:, None]
        ridge = fit_reference_ridge(inputs[training], targets[training], weights[training] * decay)
        np.testing.assert_allclose(predictions[row - FIRST_ROW], ridge.predict(inputs[row]))


@pytest.mark.parametrize("delay", [1, 3])
def test_batched_ridges_equal_separate_ridges_on_earlier_rows_of_each_task(delay):
    inputs, targets, weights = make_regression_data(3)
    predictions = predict_batched_ridges(
        inputs, targets, weights, delay=delay, stride=7, half_life=np.inf, penalty=PENALTY[0]
    )
    assert not predictions[:7].any()
    for row in range(FIRST_ROW, ROW_COUNT, 11):
        training, task = np.arange(row - row % 7 - delay + 1), row % 3
        ridge = fit_reference_ridge(
            inputs[training, task], targets[training, task], weights[training, task]
        )
        assert predictions[row, task] == pytest.approx(ridge.predict(inputs[[row], task])[0])
