"""External validation indices: the agreement between cluster labels and true labels."""

from scipy.optimize import linear_sum_assignment
from sklearn import metrics

from loadahead.algorithms.density import NOISE
from loadahead.arrays import Ints


def agreement(truth: Ints, found: Ints) -> dict[str, float]:
    """Compare the cluster labels `found` with the true labels `truth`, both (samples,).

    Returns:
        Normalized mutual information ("NMI"), accuracy under the best one-to-one matching of
        labels ("ACC"), the Rand index ("RI") and the adjusted Rand index ("ARI"). Accuracy counts
        `NOISE` as an error; the other three count it as one more cluster.
    """
    is_clustered = found != NOISE
    contingency = metrics.cluster.contingency_matrix(truth[is_clustered], found[is_clustered])
    matched_count = contingency[linear_sum_assignment(contingency, maximize=True)].sum()
    return {
        "NMI": float(metrics.normalized_mutual_info_score(truth, found)),
        "ACC": float(matched_count / len(truth)),
        "RI": float(metrics.rand_score(truth, found)),
        "ARI": float(metrics.adjusted_rand_score(truth, found)),
    }
