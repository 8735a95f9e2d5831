"""Ablation of `auto`: the change in MAE, in percent, without a member or with a paper's method.

python -m benchmarks.ablation DATA_DIRECTORY [--changes NAME...]

Each period ends before its test period in `peers.tasks`, so that a choice based on these results
does not bias that comparison.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from loadahead.arrays import Floats
from loadahead.models.auto import Auto

from .ablation_variants import (
    KernelSearchAuto,
    PhaseSpaceLagAuto,
    VmdAuto,
    WeatherRegimeAuto,
)
from .peers.tasks import TASKS, ModelConfig

VALIDATION_PERIODS = frozendict(
    new_england=("2005-07-03", "2005-12-31"),
    china_area1=("2013-07-03", "2013-12-31"),
    victoria=("2013-07-03", "2013-12-31"),
    uk_substation=("2019-01-01", "2019-06-30"),
    tetouan=("2017-07-01", "2017-09-30"),
    post_covid=("2020-07-17", "2021-01-14"),
    dutch_net_load=("2020-11-20", "2020-12-31"),
    tasmania_hour=("2026-01-01", "2026-03-31"),
)
VARIANTS: dict[str, Auto] = {
    **{f"no-{name}": Auto(without=name) for name in Auto().member_names},
    "regimes": WeatherRegimeAuto(),
    "vmd": VmdAuto(),
    "lags": PhaseSpaceLagAuto(),
    "hummingbirds": KernelSearchAuto(),
}


def compute_period_maes(data_directory: Path, model: Auto) -> Floats:
    """Backtest `model`, and return its MAE in each of `VALIDATION_PERIODS`, in the load's unit."""
    maes = []
    for name, (start, end) in VALIDATION_PERIODS.items():
        task = replace(TASKS[name], start=start, end=end)
        rows = task.run_backtest(task.read_history(data_directory), ModelConfig(model))
        maes.append((rows["forecast"] - rows["actual"]).abs().mean())
    return np.array(maes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, help="the directory of Parquet files")
    parser.add_argument("--changes", nargs="+", default=list(VARIANTS), choices=VARIANTS)
    arguments = parser.parse_args()
    baseline_maes = compute_period_maes(arguments.data_directory, Auto())
    print(f"| change | {' | '.join(VALIDATION_PERIODS)} | mean |")
    print(f"|---|{'--:|' * (len(VALIDATION_PERIODS) + 1)}")
    for name in arguments.changes:
        ratios = compute_period_maes(arguments.data_directory, VARIANTS[name]) / baseline_maes
        geometric_mean = np.exp(np.log(ratios).mean())
        cells = [f"{100 * (ratio - 1):+.1f}" for ratio in (*ratios, geometric_mean)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
