"""MAPE and coverage of the papers' three methods in backtests, trained on the preceding weeks.

python benchmarks/paper_accuracy.py DATA_DIRECTORY
"""

import sys
from pathlib import Path

import pandas as pd

import loadahead as la

CHINA_PERIODS = [("2014-07-01", "2014-07-14"), ("2014-12-01", "2014-12-14")]
# The test weeks of Yuan et al.
PJM_PERIODS = [
    ("2006-02-11", "2006-02-17"),
    ("2006-06-08", "2006-06-14"),
    ("2006-08-09", "2006-08-15"),
    ("2006-11-06", "2006-11-12"),
]
# Dataset, country, models, training duration, time step and test periods.
EXPERIMENTS = [
    ("pjm_east", "US", "chaos-mlp", "40d", "1h", PJM_PERIODS),
    ("china_area1", "CN", "mkfc-bilstm,vmd-aha-lstm,chaos-mlp", "31d", "15min", CHINA_PERIODS),
]


def main(data_directory: Path) -> None:
    for dataset, country, models, train, step, periods in EXPERIMENTS:
        history = la.read(data_directory / f"{dataset}.parquet", country=country)
        for horizon in (step, "1d"):
            scores = pd.DataFrame(
                {
                    start: la.backtest(
                        history, start=start, end=end, model=models, train=train, horizon=horizon
                    ).scores["value"]
                    for start, end in periods
                }
            )
            table = pd.DataFrame(scores.xs("mape", level="score")).astype(float)
            table["mean"] = table.mean(axis=1)
            coverages = pd.DataFrame(scores.xs("coverage", level="score"))
            table["80% interval coverage"] = coverages.mean(axis=1)
            print(f"\n{dataset}, {horizon} ahead, MAPE in %")
            print(table.round(3).to_string(), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
