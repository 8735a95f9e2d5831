import numpy as np
import pytest
from sklearn.datasets import make_moons

from loadahead.algorithms.agreement import agreement
from loadahead.algorithms.density import NOISE, dbscan


def test_dbscan_separates_two_moons_and_labels_outlier_as_noise():
    samples, true_labels = make_moons(200, noise=0.02, random_state=0)
    clustering = dbscan(np.vstack([samples, [[4, 4]]]))
    labels = clustering.labels(samples)
    assert agreement(true_labels, labels)["ARI"] == 1
    upper_moon_label = labels[true_labels == 0][0]
    assert list(clustering.labels(np.array([[4, 4], [0, 1.01]]))) == [NOISE, upper_moon_label]


def test_agreement_matches_hand_calculation():
    # Of 15 pairs, 6 are in the same class, 3 are in the same cluster, and 2 are in both.
    indices = agreement(np.array([0, 0, 0, 1, 1, 1]), np.array([5, 5, 2, 2, NOISE, NOISE]))
    information = 2 / 3 * np.log(2)
    assert indices == pytest.approx(
        {"ACC": 3 / 6, "RI": 10 / 15, "ARI": 0.8 / 3.3, "NMI": information / (np.log(6) / 2)}
    )


def test_accuracy_is_zero_when_all_labels_are_noise():
    assert agreement(np.array([0, 1]), np.array([NOISE, NOISE]))["ACC"] == 0
