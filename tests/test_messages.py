import pickle

import pytest

import loadahead as la
from loadahead.errors import AmbiguousInputError, OutputRedirectedError
from loadahead.interfaces import Interface
from loadahead.messages import (
    Message,
    Severity,
    describe_items,
    label_message,
    list_languages,
    remove_labels,
)

LABELING = Message("series.unknown_labeling", source="load.csv")


@pytest.mark.parametrize(
    ("interface", "expected"),
    [
        (Interface.CLI, "Pass --stamps end or --stamps start,"),
        (Interface.PYTHON, 'Pass read(stamps="end") or read(stamps="start"),'),
        (Interface.WEB, "Pass “Timestamps: interval end” or “Timestamps: interval start”,"),
    ],
)
def test_option_is_spelled_for_each_interface(interface, expected):
    assert expected in LABELING.render(interface)


@pytest.mark.parametrize("interface", [Interface.HTTP, Interface.REPORT])
def test_sentence_is_omitted_if_interface_lacks_its_option(interface):
    assert LABELING.render(interface).endswith("marked the ends of intervals.")


def test_numeric_series_name_is_quoted_in_python():
    message = Message("workflows.needs_one_series", count=2, subject="x", name="1001")
    assert 'read(only="1001")' in message.render()


def test_http_names_request_field_of_option():
    message = Message("series.only_without_names", name="north")
    assert message.render(Interface.HTTP).endswith("Omit `series`.")


@pytest.mark.parametrize("language", list_languages())
@pytest.mark.parametrize("interface", Interface)
def test_user_text_is_never_interpreted_as_template(interface, language):
    name = "{option.store} --only {0} {"
    message = Message("workflows.needs_one_series", count=2, subject="x", name=name)
    assert name in label_message(name, message).render(interface, language)


@pytest.mark.parametrize(("count", "expected"), [(1, "1 row to"), (1200, "1,200 rows to")])
def test_plural_form_follows_count(count, expected):
    assert expected in Message("cli.wrote_table", count=count, path="out.csv").render()


def test_nested_messages_are_rendered_in_requested_language():
    items = [Message("series.store"), "b", "c"]
    assert describe_items(items, 2).render(language="zh") == "数据仓库、b 及另外 1 个"


def test_labels_preserve_severity_and_can_be_removed():
    warning = LABELING.with_severity(Severity.WARNING)
    labeled = label_message("north", label_message("auto", warning))
    assert labeled.severity is Severity.WARNING
    assert labeled.render().startswith("north: auto: load.csv")
    assert remove_labels(labeled) == warning


@pytest.mark.parametrize(
    "error",
    [
        la.InputError("A user's {own} text"),
        AmbiguousInputError(LABELING, "stamps", ["start", "end"]),
        OutputRedirectedError("out.csv", "out-2.csv"),
    ],
)
def test_error_survives_pickling(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))
    assert copy.message.severity is Severity.ERROR


def test_input_error_accepts_plain_text():
    assert str(la.InputError("Too {few} rows")) == "Too {few} rows"
