"""The message catalogs agree with each other and with the code that refers to them."""

import ast
import re
import string
from pathlib import Path

import pytest

import loadahead
from loadahead.messages import LOCALES_DIRECTORY, list_languages, load_catalog

CATALOG_NAMES = sorted({path.stem for path in LOCALES_DIRECTORY.glob("*/*.toml")})
SOURCE_FILES = sorted(Path(loadahead.__file__).parent.rglob("*.py"))
FLAG = re.compile(r"(?<![\w-])--[a-z]")

parametrize_catalogs = pytest.mark.parametrize("name", CATALOG_NAMES)


def list_sentences(entry):
    return [entry] if isinstance(entry, str) else entry


def list_fields(entry):
    """The parameters and options of an entry, including those nested in a format specification."""
    fields = set()
    for sentence in list_sentences(entry):
        for _, field, spec, _ in string.Formatter().parse(sentence):
            if field:
                name = field if field.startswith("option.") else re.split(r"[.\[]", field)[0]
                fields |= {name, *list_fields(spec)}
    return fields


def list_parameters(entry):
    return {field for field in list_fields(entry) if not field.startswith("option.")}


def find_calls(function_name):
    for path in SOURCE_FILES:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == function_name:
                yield f"{path.name}:{node.lineno}", node


@parametrize_catalogs
@pytest.mark.parametrize("language", sorted(set(list_languages()) - {"en"}))
def test_translation_has_the_english_codes_and_fields(name, language):
    english, translated = load_catalog("en", name), load_catalog(language, name)
    assert set(translated) == set(english)
    # Each language chooses its own parts of a date.
    codes = [code for code in english if not code.startswith("reports.dates.")]
    assert {code: list_fields(translated[code]) for code in codes} == {
        code: list_fields(english[code]) for code in codes
    }


@parametrize_catalogs
def test_chinese_sentences_are_translated(name):
    english, chinese = load_catalog("en", name), load_catalog("zh", name)
    untranslated = [
        code
        for code, entry in english.items()
        if re.search(r"[a-z]{2,} [a-z]{2,}", re.sub(r"\{.*?\}+", "", str(entry)))
        and not re.search(r"[\u4e00-\u9fff]", str(chinese[code]))
    ]
    assert not untranslated


@parametrize_catalogs
@pytest.mark.parametrize("language", list_languages())
def test_only_command_line_entries_contain_a_literal_flag(name, language):
    with_flag = [
        code
        for code, entry in load_catalog(language, name).items()
        if FLAG.search(str(entry)) and not (code.startswith("cli.") or code.endswith("@cli"))
    ]
    assert not with_flag


def test_each_message_passes_the_parameters_of_its_entry():
    problems = []
    for location, call in find_calls("Message"):
        if not isinstance(call.args[0], ast.Constant):
            continue
        code, passed = call.args[0].value, {keyword.arg for keyword in call.keywords}
        catalog = load_catalog("en", code.partition(".")[0])
        entries = [entry for key, entry in catalog.items() if key.partition("@")[0] == code]
        if code not in catalog:
            problems.append(f"{location}: unknown code {code}")
        elif None not in passed and (
            missing := set().union(*map(list_parameters, entries)) - passed
        ):
            problems.append(f"{location}: {code} needs {missing}")
    assert not problems


def test_no_input_error_is_built_from_a_string_literal():
    error_names = ("InputError", "InsufficientHistoryError", "AmbiguousInputError")
    literals = [
        location
        for name in (*error_names, "CorruptStoreError", "NonTabularFileError")
        for location, call in find_calls(name)
        if isinstance(call.args[0], ast.Constant | ast.JoinedStr | ast.BinOp)
    ]
    assert not literals
