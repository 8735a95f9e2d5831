"""Seven-day forecasts into festivals and holiday weeks: their MAPE and the interval's coverage.

python -m benchmarks.holiday_weeks DATA_DIRECTORY [--model NAME]

Each forecast is issued at 10:00, and is scored on the seven days that follow.
"""

import argparse
from pathlib import Path

import pandas as pd

import loadahead as la

# By data set and country, the issue dates before each kind of holiday.
ISSUE_DATES = frozendict(
    {
        ("china_area1", "CN", "Spring Festival"): ("2013-02-03", "2014-01-24"),
        ("china_area1", "CN", "after Spring Festival"): ("2013-02-12", "2014-02-02"),
        ("china_area1", "CN", "National Day"): ("2012-09-28", "2013-09-28", "2014-09-28"),
        ("poland", "PL", "Christmas"): ("2023-12-21", "2024-12-21", "2025-12-21"),
        ("poland", "PL", "Easter"): ("2024-03-27", "2025-04-16", "2026-04-01"),
        ("poland", "PL", "May holidays"): ("2024-04-28", "2025-04-28", "2026-04-28"),
    }
)


def score_week(history: la.History, issue_date: str, model: str) -> dict[str, float]:
    """Return the MAPE and the coverage of the 80% interval, both in percent."""
    first_day = pd.Timestamp(issue_date) + pd.Timedelta(days=1)
    day = first_day.strftime("%F")
    options = {"start": day, "end": day, "issue": "10:00", "horizon": "7d", "model": model}
    rows = la.backtest(history, **options).table
    assert rows["time"].dt.date.nunique() == 7
    return {
        "mape": 100 * (rows["forecast"] / rows["actual"] - 1).abs().mean(),
        "coverage": 100 * rows["actual"].between(rows["p10"], rows["p90"]).mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, help="the directory of Parquet files")
    parser.add_argument("--model", default="auto")
    arguments = parser.parse_args()
    scores = {}
    for (dataset, country, holiday), issue_dates in ISSUE_DATES.items():
        history = la.read(arguments.data_directory / f"{dataset}.parquet", country=country)
        assert isinstance(history, la.History)
        for issue_date in issue_dates:
            scores[holiday, issue_date] = score_week(history, issue_date, arguments.model)
    table = pd.DataFrame(scores).T
    print(table.round(1), table.groupby(level=0, sort=False).mean().round(1), sep="\n\n")


if __name__ == "__main__":
    main()
