"""Which revisions of past data cause a refit."""

import numpy as np
import pytest
from helpers import MeanModel, assert_same_quantiles, make_load_table

import loadahead as la

LOAD_TABLE = make_load_table("2024-02-01", 50)
FIT_ROW = 24 * 44


def run_forecast(store, table, model="linear"):
    """Add `table` to `store`. Return the forecast, and whether it used the stored fit."""
    result = la.forecast(table, model=model, store=store, force=True)
    return result, "Used the stored fit" in " ".join(result.notes)


def test_daily_revision_of_estimates_and_gaps_reuses_fit_and_uses_revised_data(tmp_path):
    reuse_flags = []
    for stop in range(FIT_ROW, FIT_ROW + 24 * 5, 24):
        table = LOAD_TABLE[stop - 72 if reuse_flags else 0 : stop].copy()
        table.loc[stop - 24 :, "load"] *= 1.03
        table.loc[stop - 24 :, "temperature"] += 1
        table.loc[stop - 20 : stop - 15, "load"] = np.nan
        result, is_reused = run_forecast(tmp_path, table)
        reuse_flags.append(is_reused)
    assert reuse_flags == [False, True, True, True, True]
    revised, is_reused = run_forecast(tmp_path, LOAD_TABLE[stop - 24 : stop])
    assert is_reused
    assert revised.table["forecast"].mean() < result.table["forecast"].mean()


@pytest.mark.parametrize(
    ("days_before_fit", "expression"),
    [(1, "load = 0.7 * load"), (2, "temperature = temperature + 9"), (20, "load = 1.01 * load")],
)
def test_large_or_old_revision_refits_like_run_without_store(tmp_path, days_before_fit, expression):
    run_forecast(tmp_path, LOAD_TABLE[:FIT_ROW])
    table, start = LOAD_TABLE[: FIT_ROW + 24].copy(), FIT_ROW - 24 * days_before_fit
    table[start : start + 24] = table[start : start + 24].eval(expression)
    result, is_reused = run_forecast(tmp_path, table)
    assert not is_reused
    assert_same_quantiles(result.table, la.forecast(table, model="linear").table)


def test_small_revision_refits_model_that_may_learn_in_update(tmp_path):
    run_forecast(tmp_path, LOAD_TABLE[:FIT_ROW], MeanModel())
    assert run_forecast(tmp_path, LOAD_TABLE[: FIT_ROW + 24], MeanModel())[1]
    revised_rows = LOAD_TABLE[FIT_ROW : FIT_ROW + 48].eval("load = 1.01 * load")
    assert not run_forecast(tmp_path, revised_rows, MeanModel())[1]
