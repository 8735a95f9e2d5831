"""Hyperparameters are dataclass fields of a model, with their allowed values as metadata.

Each field's name is a key of the `settings` option.
"""

from dataclasses import field, fields
from typing import Any

from loadahead.errors import InputError
from loadahead.messages import Message

BOOLEAN_WORDS = frozendict(on=True, true=True, yes=True, off=False, false=False, no=False)


def declare_choice(default: str, *alternatives: str) -> str:
    """Declare a dataclass field whose value is `default` or one of `alternatives`."""
    return field(default=default, metadata={"choices": (default, *alternatives)})


def declare_range[T: (int, float)](default: T, minimum: T, maximum: T) -> T:
    """Declare a dataclass field whose value is from `minimum` to `maximum`, inclusive."""
    return field(default=default, metadata={"range": (minimum, maximum)})


def parse_hyperparameter(name: str, text: str, default: object) -> object:
    """Convert `text` to the type of `default`. `name` is the field's, for the error message."""
    value_type: Any = type(default)
    try:
        return BOOLEAN_WORDS[text.strip().lower()] if value_type is bool else value_type(text)
    except KeyError, ValueError:
        if value_type is bool:
            message = Message("models.setting.not_boolean", name=name, value=text)
        else:
            message = Message("models.setting.wrong_type", name=name, value=text, example=default)
        raise InputError(message) from None


def validate_hyperparameters(model: Any) -> None:
    """Raise `InputError` if a field of the dataclass `model` violates its choices or its range."""
    for model_field in fields(model):
        name, metadata = model_field.name, model_field.metadata
        value = getattr(model, name)
        if "choices" in metadata and value not in metadata["choices"]:
            raise InputError(
                Message(
                    "models.setting.unknown_choice",
                    name=name,
                    value=str(value),
                    choices=metadata["choices"],
                )
            )
        if "range" in metadata:
            minimum, maximum = metadata["range"]
            if not minimum <= value <= maximum:
                raise InputError(
                    Message(
                        "models.setting.out_of_range",
                        name=name,
                        value=str(value),
                        minimum=minimum,
                        maximum=maximum,
                    )
                )
