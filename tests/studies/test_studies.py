"""`loadahead.study`: the papers' tables and figures, their periods and their pages."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import make_load_table

import loadahead as la
from loadahead.data.durations import Duration
from loadahead.data.time_grid import DAY
from loadahead.reports.study import build_study_page
from loadahead.reports.translation import get_translator
from loadahead.studies import clustering, sun
from loadahead.studies.experiment import Experiment
from loadahead.studies.model_variants import BASELINES, ModelVariant
from loadahead.studies.periods import Period, list_candidate_periods

pytestmark = pytest.mark.usefixtures("reduce_training_steps", "stub_models_with_naive")

SETTINGS = {
    "sun": {"units": 4, "layers": 1, "steps": 15},
    "yuan": {"dimension": 13, "delay": 2, "units": 2},
    "mu": {"units": 8, "steps": 90, "rounds": 0, "modes": 2},
}
EXPECTED_OUTPUTS = {
    "sun": ["table-1", "table-2", "table-3", "table-4", *(f"figure-{n}" for n in (4, 5, 6, 7))],
    "yuan": ["errors", "chaos", *(f"figure-{n}" for n in range(1, 8))],
    "mu": ["table-1-one-step", "table-1-day-ahead", "margins", "figure-4", "figure-5", "figure-6"],
}
PERIOD = ("2024-02-12", "2024-02-18")
# The covariate's name contains HTML, which the page must escape.
WEATHER = make_load_table()[["time", "temperature"]].set_axis(["time", "heat </script><b>"], axis=1)
HISTORY = la.read(make_load_table()[["time", "load"]], weather=WEATHER)

parametrize_papers = pytest.mark.parametrize("paper", SETTINGS)


@pytest.fixture(autouse=True, scope="module")
def reduce_sun_runtime():
    """Use one layer throughout, since each depth compiles for seconds, and cache Table 2."""
    build_variants = sun.build_variants

    def build_single_layer_variants(has_weather):
        return [
            replace(variant, settings={**variant.settings, "layers": 1})
            if "layers" in variant.settings
            else variant
            for variant in build_variants(has_weather)
        ]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sun, "build_variants", build_single_layer_variants)
        patch.setattr(clustering, "build_agreement_table", cache(clustering.build_agreement_table))
        yield


@cache
def get_study(paper):
    return la.study(paper, HISTORY, periods=[PERIOD], seeds=2, settings=SETTINGS[paper])


def build_two_day_experiment(history, start, training_days, settings):
    period = Period.from_dates(start, None, 2, history)
    training_duration = Duration(training_days * DAY, is_whole_days=True)
    return Experiment(history, [period], training_duration, range(1), settings, None)


@parametrize_papers
def test_study_has_paper_outputs_and_baselines_under_each_protocol(paper):
    study = get_study(paper)
    assert set(EXPECTED_OUTPUTS[paper]) <= {*study.tables, *study.figures}
    run_counts = study.scores.groupby(["model", "protocol"]).size().unstack()
    expected_protocols = {"one step", "day ahead"} | ({"week ahead"} if paper == "sun" else set())
    assert set(run_counts) == expected_protocols
    assert (run_counts.loc[["naive", "linear", "auto"]] == 1).all(axis=None)
    assert (run_counts.iloc[:, 0] == 2).sum() >= 7
    assert np.isfinite(study.scores[["mae", "rmse", "mape"]]).all(axis=None)


@pytest.mark.parametrize(
    ("paper", "model", "train"),
    [("sun", "mkfc-bilstm", "31d"), ("yuan", "chaos-mlp", "40d"), ("mu", "vmd-aha-lstm", "31d")],
)
@pytest.mark.parametrize(("protocol", "horizon"), [("one step", "1h"), ("day ahead", "1d")])
def test_study_mae_equals_backtest_mae(paper, model, train, protocol, horizon):
    options = {"model": model, "settings": SETTINGS[paper], "train": train, "seed": 1}
    backtest = la.backtest(HISTORY, start=PERIOD[0], end=PERIOD[1], horizon=horizon, **options)
    mae = get_study(paper).scores.set_index(["model", "protocol", "seed"])["mae"]
    assert mae[model, protocol, 1] == pytest.approx(backtest.scores["value"][model, "mae"])
    assert mae["naive", protocol, 0] == pytest.approx(backtest.scores["value"]["naive", "mae"])


@pytest.mark.parametrize("model", ["auto", "linear"])
def test_baseline_forecast_equals_backtest_forecast(model, monkeypatch):
    monkeypatch.undo()  # Use the real models instead of the stubs.
    experiment = build_two_day_experiment(HISTORY, PERIOD[0], 31, {})
    _, day_ahead = experiment.run_variants([item for item in BASELINES if item.label == model])
    (period,) = experiment.periods
    backtest = la.backtest(HISTORY, start=period.first, end=period.last, model=model, train="31d")
    np.testing.assert_allclose(day_ahead.table["forecast"], backtest.table["forecast"])


def test_error_table_has_mean_and_standard_deviation_over_seeds():
    study = get_study("sun")
    errors = study.scores.query("model == 'lstm' and protocol == 'day ahead'")["mape"]
    row = study.tables["table-3"].data.set_index("model").loc["lstm"]
    assert [row["day ahead"], row["day ahead sd"]] == pytest.approx([errors.mean(), errors.std()])


def test_previous_day_baseline_mae_equals_mean_absolute_daily_difference():
    scores = get_study("mu").scores.query("model == 'same time yesterday'")
    np.testing.assert_allclose(scores["mae"], HISTORY.load.diff(24).abs().tail(7 * 24).mean())


def test_leakage_control_reduces_mae_and_is_not_reported_as_best_model():
    study = get_study("mu")
    mae = study.tables["table-1-one-step"].data.set_index("model")["MAE"]
    assert mae["LEAKS: vmd-aha-lstm"] < 0.9 * mae["vmd-aha-lstm"]
    assert "are not forecasts" in " ".join(study.notes)
    assert study.leaking_models == {"LEAKS: vmd-aha-lstm", "LEAKS: vmd-lstm, plain load"}
    summary = build_study_page(study, get_translator("en")).summary
    assert "Best one step" in summary
    assert "LEAKS" not in summary


@parametrize_papers
def test_save_writes_every_output_and_page_is_escaped_and_translated(paper, tmp_path):
    study = get_study(paper)
    study.save(tmp_path / "study")
    for name, output in (study.tables | study.figures).items():
        assert pd.read_csv(tmp_path / "study" / f"{name}.csv").shape == output.data.shape
    page = (tmp_path / "study" / "report.html").read_text("utf-8")
    assert all(f'id="{name}"' in page for name in study.figures)
    assert all(f'id="table-{name}"' in page for name in study.tables)
    assert "</script><b>" not in page
    assert "<script src" not in page

    study.report(tmp_path / "zh.html", "zh")
    chinese_page = (tmp_path / "zh.html").read_text("utf-8").split("</main>")[0]
    headings = re.findall(r"<(?:h[123]|th|li)\b[^>]*>([^<]*)", chinese_page)
    assert not re.search("[a-z]{2} [a-z]{2}", "\n".join(headings))


def test_sun_at_five_minute_step_without_weather_omits_regimes():
    table = make_load_table(days=21, step="5min").drop(columns="temperature")
    period = ("2024-01-28", None)
    study = la.study("sun", table, periods=[period], seeds=1, settings={"units": 4, "steps": 0})
    assert "mkfc-bilstm" not in set(study.scores["model"])
    assert "regimes are omitted" in " ".join(study.notes)


def test_default_period_of_minimum_history_is_last_week():
    history = la.read(make_load_table(days=21))
    (week,) = sun.select_default_periods(history, list_candidate_periods(history, 14, 31))
    assert (week.first, week.last) == (pd.Timestamp("2024-01-22"), pd.Timestamp("2024-01-28"))


def test_sun_default_periods_are_in_summer_and_winter():
    history = la.read(make_load_table("2023-01-01", 420))
    summer, winter = sun.select_default_periods(history, list_candidate_periods(history, 14, 31))
    assert summer.first.month in (6, 7, 8)
    assert winter.first.month in (12, 1, 2)


@pytest.mark.parametrize(
    ("table", "options", "expected_error"),
    [
        (make_load_table(days=20), {}, "needs 21 whole days"),
        (make_load_table().assign(load=5), {}, "constant"),
        (make_load_table(), {"periods": [("2025-01-01", None)]}, "outside the readings"),
        (
            make_load_table().query("time < '2024-02-01' | time > '2024-02-16'"),
            {"periods": [("2024-02-02", None)]},
            "no readings from 2024-02-02",
        ),
        (make_load_table(), {"periods": [("2024-01-10", None)]}, "at least 7"),
        (
            make_load_table(),
            {"periods": [("2024-02-10", "2024-02-01")]},
            "`periods`, the start 2024-02-10 is after the end 2024-02-01",
        ),
        (make_load_table(), {"periods": [PERIOD, PERIOD]}, "same day"),
        (make_load_table(), {"seeds": 0}, "`seeds` must be from 1 to"),
    ],
)
def test_study_rejects_invalid_data_or_options(table, options, expected_error):
    with pytest.raises(la.InputError, match=expected_error):
        la.study("mu", table, **options)


def test_study_with_half_hour_phase_gap_and_truncated_period_scores_valid_readings():
    table = make_load_table().assign(time=lambda rows: rows["time"] + pd.Timedelta("30min"))
    table.loc[len(table) - 30 : len(table) - 2, "load"] = np.nan
    study = la.study(
        "mu", table, periods=[("2024-02-15", None)], seeds=1, settings=SETTINGS["mu"] | {"steps": 0}
    )
    assert "Tested on 2024-02-15 to 2024-02-18" in study.protocol
    assert "rounds=0" in study.protocol
    assert "29 of 96 readings are missing" in " ".join(study.notes)
    assert (study.scores["points"] == 96 - 29).all()
    assert study.figures["figure-6"].data["load"].notna().all()


def test_short_period_without_weather_uses_pooled_network_and_has_no_week_ahead():
    table = make_load_table()
    table.loc[table["time"] >= "2024-02-14", "temperature"] = np.nan
    period = ("2024-02-14", "2024-02-16")
    study = la.study("sun", table, periods=[period], seeds=1, settings=SETTINGS["sun"])
    errors = study.tables["table-4"].data.set_index("model")
    assert errors["day ahead"][sun.POOLED_LABEL] == errors["day ahead"]["mkfc-bilstm"]
    assert "week ahead" not in errors
    assert "3 days have no weather" in " ".join(study.notes)


def test_dbscan_with_best_radius_separates_moons():
    table = get_study("sun").tables["table-2"].data.set_index(["data", "method"])
    assert table["ARI"]["moons", "DBSCAN, radius best for the labels"] == 1


def test_long_training_duration_overrides_default_window_of_networks():
    history = la.read(make_load_table("2023-06-01", 200))
    settings = {"steps": 0, "units": 4, "layers": 1}
    experiment = build_two_day_experiment(history, "2023-12-10", 150, settings)
    run = experiment.run_variants([ModelVariant("mkfc", "mkfc-bilstm")])[0]
    assert len(run.forecaster.regimes.weather.days) == 150
