"""The built-in models by name, and the resolution of the `model` and `settings` options."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from typing import Any

from loadahead.errors import InputError, format_suggestions
from loadahead.messages import Message
from loadahead.models.hyperparameters import parse_hyperparameter
from loadahead.models.protocol import Model
from loadahead.options import check_choice
lazy from loadahead.models.auto import Auto
lazy from loadahead.models.linear import Linear
lazy from loadahead.models.naive import Naive
lazy from loadahead.models.networks.aha_lstm import AhaLstm
lazy from loadahead.models.networks.baselines import Bilstm, Bp, Lstm
lazy from loadahead.models.networks.chaos_mlp import ChaosMlp
lazy from loadahead.models.networks.mkfc_bilstm import MkfcBilstm
lazy from loadahead.models.networks.rbf import Rbf
lazy from loadahead.models.networks.vmd_aha_lstm import VmdAhaLstm
lazy from loadahead.models.pretrained.chronos import Chronos
lazy from loadahead.models.pretrained.model import Pretrained

# Each value returns a model's dataclass. The call triggers its lazy import, so only the network
# models import JAX.
MODELS: dict[str, Callable[[], type[Any]]] = {
    "auto": lambda: Auto,
    "pretrained": lambda: Pretrained,
    "linear": lambda: Linear,
    "naive": lambda: Naive,
    "chronos": lambda: Chronos,
    "mkfc-bilstm": lambda: MkfcBilstm,
    "chaos-mlp": lambda: ChaosMlp,
    "vmd-aha-lstm": lambda: VmdAhaLstm,
    "bp": lambda: Bp,
    "rbf": lambda: Rbf,
    "lstm": lambda: Lstm,
    "bilstm": lambda: Bilstm,
    "aha-lstm": lambda: AhaLstm,
}

type ModelSelection = str | Model | Sequence[str | Model]


def resolve_models(selection: ModelSelection, settings: Mapping[str, object]) -> dict[str, Model]:
    """Return the selected models by name.

    Args:
        selection: Comma-separated built-in names, a model object, or a sequence of names and
            objects. An object is named by its `name` attribute, or else by its class.
        settings: Hyperparameters. Each applies to every selected built-in model that has it.
    """
    if not isinstance(settings, Mapping):
        raise InputError(Message("models.setting.not_mapping", value=repr(settings)))
    if isinstance(selection, str):
        selection = [name.strip() for name in selection.split(",")]
    models: dict[str, Model] = {}
    for entry in selection if isinstance(selection, Sequence) else [selection]:
        if isinstance(entry, str):
            name, model = entry, create_builtin_model(entry, settings)
        elif isinstance(entry, Model) and not isinstance(entry, type):
            name, model = getattr(entry, "name", type(entry).__name__), entry
            if name in MODELS:
                raise InputError(Message("models.selection.reserved_name", name=name))
        else:
            raise InputError(Message("models.selection.not_a_model", value=repr(entry)))
        if name in models:
            if name in MODELS:
                raise InputError(Message("models.selection.duplicate_builtin", name=name))
            raise InputError(Message("models.selection.duplicate_name", name=name))
        models[name] = model
    if not models:
        raise InputError(Message("models.selection.empty", choices=tuple(MODELS)))
    check_settings([name for name in models if name in MODELS], settings)
    return models


def check_settings(model_names: Sequence[str], settings: Mapping[str, object]) -> None:
    """Raise `InputError` if a key of `settings` is a field of none of the named built-in models."""
    field_names = {field.name for name in model_names for field in fields(load_model_class(name))}
    if unknown_keys := sorted(set(settings) - field_names):
        name = unknown_keys[0]
        if not field_names:
            raise InputError(Message("models.setting.none_available", name=name))
        raise InputError(
            Message(
                "models.setting.unknown",
                name=name,
                suggestion=format_suggestions(name, field_names),
                choices=tuple(sorted(field_names)),
            )
        )


def create_builtin_model(name: str, settings: Mapping[str, object]) -> Any:
    """Create the built-in model `name`. Keys of `settings` that it has no field for are ignored."""
    model_class = load_model_class(name)
    hyperparameters = {
        field.name: parse_hyperparameter(field.name, str(settings[field.name]), field.default)
        for field in fields(model_class)
        if field.name in settings
    }
    return model_class(**hyperparameters)


def load_model_class(name: str) -> type[Any]:
    """Import and return the class of the built-in model `name`, or raise `InputError`."""
    check_choice("model", name, MODELS)
    return MODELS[name]()
