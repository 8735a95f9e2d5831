"""Translation of the fixed English labels in a study's data: column, row and series names."""

from loadahead.messages import DEFAULT_LANGUAGE, Message, Text, load_catalog


def describe_label(label: str) -> Text:
    """Return the message for `label` from the `[label]` table of the studies catalog.

    A label with no entry, such as a model name or a date, is the same in every language and is
    returned unchanged.
    """
    code = f"studies.label.{label}"
    return Message(code) if code in load_catalog(DEFAULT_LANGUAGE, "studies") else label
