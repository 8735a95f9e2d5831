"""The reports catalog has what the code looks up, and Chinese pages have no English sentences."""

import ast
import html
import re
import string
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make_load_table

import loadahead as la
from loadahead import reports
from loadahead.analysis.attribution import ATTRIBUTION_COMPONENTS
from loadahead.analysis.load_profile import SEASONS
from loadahead.evaluation.backtest_analysis import GROUPINGS
from loadahead.messages import load_catalog
from loadahead.models.auto import Auto
from loadahead.models.ensemble.ridge import RIDGE_MEMBERS
from loadahead.models.features.day_types import DAY_KINDS

REPORTS_DIRECTORY = Path(reports.__file__).parent
ENTRIES = {
    code.removeprefix("reports."): entry for code, entry in load_catalog("en", "reports").items()
}
TABLE_NAMES = {key.partition(".")[0] for key in ENTRIES}
SIGNIFICANCE_RESULTS = ["better", "worse", "within noise", "too few days"]
PROBLEM_STATUSES = ["failed", "degraded", "low_quality", "below_baseline"]
# The keys that the code composes from a table's name and a value in the data.
COMPUTED_KEYS = {
    "components": ATTRIBUTION_COMPONENTS,
    "day_types": DAY_KINDS,
    "groupings": GROUPINGS,
    # The output of "response" is a feature of other members, so it has no weight.
    "members": {*Auto(chronos=True).member_names, *(member.name for member in RIDGE_MEMBERS)}
    - {"response"},
    "requirements": ["typical days", "temperature", "spearman", "modes", "chaos"],
    "seasons": SEASONS,
    "sensitivity": ["cold", "heat"],
    "series_alerts": PROBLEM_STATUSES,
    "series_status": [*PROBLEM_STATUSES, "skipped"],
    "significance": SIGNIFICANCE_RESULTS,
    "significance_sentences": SIGNIFICANCE_RESULTS,
}
# The lookahead excludes file names such as "scores.csv".
KEY_PATTERN = re.compile(r"(\w+)\.(?!csv$)\w+")
ENGLISH_PHRASE = re.compile(r"[A-Za-z]{2,} [a-z]{2,}")


def is_call_to(node, function_name):
    return isinstance(node, ast.Call) and getattr(node.func, "id", "") == function_name


def walk_source_nodes():
    """Yield the package's syntax nodes, except f-string fragments and `Message` codes."""
    stack = [ast.parse(path.read_text("utf-8")) for path in REPORTS_DIRECTORY.glob("*.py")]
    while stack:
        yield (node := stack.pop())
        if is_call_to(node, "Message"):
            stack += node.keywords
        elif isinstance(node, ast.JoinedStr):
            stack += (part for part in node.values if isinstance(part, ast.FormattedValue))
        else:
            stack += ast.iter_child_nodes(node)


def find_literal_keys(nodes):
    """Return the string literals of the form "table.key" that name a table of the catalog."""
    literals = (node.value for node in nodes if isinstance(node, ast.Constant))
    matches = (KEY_PATTERN.fullmatch(text) for text in literals if isinstance(text, str))
    return {match[0] for match in matches if match and match[1] in TABLE_NAMES}


def test_catalog_has_every_literal_key_of_the_code_and_the_template():
    template = (REPORTS_DIRECTORY / "assets" / "page.html").read_text("utf-8")
    template_keys = set(re.findall(r"translator\(.([\w.]+).\)", template))
    source_keys = find_literal_keys(walk_source_nodes())
    assert template_keys
    assert source_keys
    assert (source_keys | template_keys) - set(ENTRIES) == set()


def test_catalog_has_every_computed_key():
    keys = {f"{table}.{name}" for table, names in COMPUTED_KEYS.items() for name in names}
    assert keys - set(ENTRIES) == set()


def test_each_translator_call_passes_the_parameters_of_its_entry():
    calls = [node for node in walk_source_nodes() if is_call_to(node, "translator")]
    assert calls
    for call in calls:
        keywords = {keyword.arg for keyword in call.keywords}
        if isinstance(call.args[0], ast.Constant):
            assert call.args[0].value in ENTRIES
        # A keyword of None is `**parameters`, which cannot be checked statically.
        if None not in keywords:
            for key in find_literal_keys(ast.walk(call.args[0])):
                fields = {field for _, field, _, _ in string.Formatter().parse(ENTRIES[key])}
                assert fields - {None} == keywords, key


def make_faulty_table():
    """Return a table with a gap, a spike, and weather that ends before the load."""
    table = make_load_table()
    table.loc[300:320, "load"] = np.nan
    table.loc[900, "load"] = 1e6
    table.loc[len(table) - 30 :, "temperature"] = np.nan
    return table


def make_fleet_table(table):
    """Return a fleet with a complete series, a stale one and a new one."""
    return pd.concat(
        [table.assign(series="a"), table[:-30].assign(series="b"), table[-40:].assign(series="c")]
    )


RESULT_FACTORIES = {
    "forecast": lambda table: la.forecast(table, model="naive"),
    "backtest": lambda table: la.backtest(
        table, start="2024-02-12", end="2024-02-18", model="naive"
    ),
    "convert": la.convert,
    "fleet": lambda table: la.forecast(make_fleet_table(table), model="naive", workers=1),
}


@pytest.mark.parametrize("create_result", RESULT_FACTORIES.values(), ids=RESULT_FACTORIES)
def test_chinese_page_has_no_english_sentence_or_flag_in_its_notes(create_result, tmp_path):
    create_result(make_faulty_table()).report(tmp_path / "page.html", "zh")
    body = (tmp_path / "page.html").read_text("utf-8").split("</main>")[0]
    items = re.findall(r"<li\b[^>]*>(.*?)</li>", body.partition('id="notes"')[2], re.DOTALL)
    notes = [html.unescape(re.sub("<.*?>", "", item)) for item in items]
    assert notes
    assert [note for note in notes if ENGLISH_PHRASE.search(note) or "--" in note] == []
