"""A model's state as a safetensors file, with its structure as JSON in the header.

In the JSON, None, booleans, numbers and strings represent themselves, and any other value is a pair
`[tag, payload]`. Nothing is pickled: deserializing builds only plain values, messages, and the
dataclasses of `STATE_PACKAGES`.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from loadahead import algorithms, models
from loadahead.data.history import History
from loadahead.messages import Message, Option, Severity
from loadahead.store.directory import hash_bytes

# The packages whose dataclasses may appear in a state, and whose source code versions it.
STATE_PACKAGES = (models, algorithms)
# Tag -> container type.
COLLECTION_TYPES: Mapping[str, type] = frozendict(
    list=list, tuple=tuple, set=set, frozenset=frozenset
)
MAPPING_TYPES: Mapping[str, type] = frozendict(dict=dict, frozendict=frozendict)
# A safetensors file begins with the length of its JSON header, as a little-endian integer.
HEADER_LENGTH_BYTES = 8


class UnserializableStateError(Exception):
    """A state contains a value of a type that this format does not support."""


def serialize_state(state: Any) -> bytes:
    """Serialize a model's `state`. Of a `History` in it, only the first interval is stored.

    Raises:
        UnserializableStateError: `state` contains an unsupported type.
    """
    arrays: dict[str, np.ndarray] = {}
    structure = json.dumps(_encode_value(state, arrays))
    return safetensors.numpy.save(arrays, {"state": structure})


def deserialize_state(data: bytes, history: History) -> Any:
    """Rebuild the state in `data`. Each `History` in it is `history` from its stored start.

    Raises:
        UnserializableStateError: `data` names a class that is not a dataclass of `STATE_PACKAGES`.
    """
    arrays = safetensors.numpy.load(data)
    header_length = int.from_bytes(data[:HEADER_LENGTH_BYTES], "little")
    header = json.loads(data[HEADER_LENGTH_BYTES : HEADER_LENGTH_BYTES + header_length])
    return _decode_value(json.loads(header["__metadata__"]["state"]), arrays, history)


@cache
def hash_model_source() -> str:
    """Hash the source code of `STATE_PACKAGES`.

    A state is valid only for the code that produced it, so a different hash forces a refit.
    """
    return hash_source_directories(get_model_source_directories())


def get_model_source_directories() -> list[Path]:
    """Return the directories from which `STATE_PACKAGES` were imported."""
    return [Path(directory) for package in STATE_PACKAGES for directory in package.__path__]


def hash_source_directories(directories: Iterable[Path]) -> str:
    """Hash the text of all Python files under `directories`.

    Raises:
        FileNotFoundError: A directory has no Python file, so the hash could not detect changes.
    """
    sources: list[str] = []
    for directory in directories:
        if not (paths := sorted(directory.rglob("*.py"))):
            raise FileNotFoundError(f"No Python source files to hash in {directory}.")
        sources += [path.read_text("utf-8") for path in paths]
    return hash_bytes("".join(sources).encode())


def _encode_value(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Return the JSON form of `value`, adding the arrays that it contains to `arrays`."""

    def encode_members(members: Mapping[str, Any]) -> dict[str, Any]:
        return {name: _encode_value(member, arrays) for name, member in members.items()}

    value_type = type(value)
    if value is None or value_type in (bool, int, float, str):
        return value
    if value_type is History:
        return ["history", int(value.first_interval)]
    if value_type is Message:
        return ["message", [value.code, int(value.severity), encode_members(value.parameters)]]
    if value_type is Option:
        return ["option", value.name]
    if value_type in COLLECTION_TYPES.values():
        return [value_type.__name__, [_encode_value(item, arrays) for item in value]]
    if value_type in MAPPING_TYPES.values():
        pairs = [[_encode_value(part, arrays) for part in pair] for pair in value.items()]
        return [value_type.__name__, pairs]
    if is_dataclass(value) and _is_state_module(value_type.__module__):
        members = {field.name: getattr(value, field.name) for field in fields(value)}
        return ["object", [value_type.__module__, value_type.__name__, encode_members(members)]]
    # NumPy and JAX arrays and NumPy scalars, of boolean, integer or floating-point type.
    if hasattr(value, "__array_namespace__") and value.dtype.kind in "biuf":
        return _encode_array(value, arrays)
    raise UnserializableStateError(
        f"Cannot serialize a value of type {value_type.__module__}.{value_type.__qualname__}."
    )


def _encode_array(value: Any, arrays: dict[str, np.ndarray]) -> list[str]:
    """Add `value` to `arrays` in C order, and return its tag and key.

    A Fortran-ordered array is stored transposed, with the tag "turned", so that its memory layout
    is restored. The layout determines the order of summation, and therefore the rounding.
    """
    array, key = np.asarray(value), str(len(arrays))
    is_fortran_ordered = array.ndim > 1 and array.flags.f_contiguous
    arrays[key] = np.array(array.T if is_fortran_ordered else array, order="C")
    if isinstance(value, np.generic):
        return ["number", key]
    return ["turned" if is_fortran_ordered else "array", key]


def _decode_value(node: Any, arrays: Mapping[str, np.ndarray], history: History) -> Any:
    """Invert `_encode_value`."""

    def decode_child(child: Any) -> Any:
        return _decode_value(child, arrays, history)

    def decode_members(members: Mapping[str, Any]) -> dict[str, Any]:
        return {name: decode_child(member) for name, member in members.items()}

    match node:
        case None | bool() | int() | float() | str():
            return node
        case ["history", first_interval]:
            return history.drop_before(first_interval)
        case ["message", [code, severity, parameters]]:
            return Message(code, Severity(severity), **decode_members(parameters))
        case ["option", name]:
            return Option(name)
        case [tag, items] if tag in COLLECTION_TYPES:
            return COLLECTION_TYPES[tag](map(decode_child, items))
        case [tag, pairs] if tag in MAPPING_TYPES:
            return MAPPING_TYPES[tag](
                {decode_child(key): decode_child(item) for key, item in pairs}
            )
        case ["object", [module_name, class_name, members]]:
            return _resolve_state_class(module_name, class_name)(**decode_members(members))
        case ["array", key]:
            return arrays[key]
        case ["turned", key]:
            return arrays[key].T
        case ["number", key]:
            return arrays[key][()]
    raise UnserializableStateError(f"Cannot deserialize a value with the tag {node[0]!r}.")


def _resolve_state_class(module_name: str, class_name: str) -> type:
    """Return the named class, provided that it is a dataclass defined in `STATE_PACKAGES`."""
    if _is_state_module(module_name):
        state_class = getattr(import_module(module_name), class_name, None)
        if (
            isinstance(state_class, type)
            and is_dataclass(state_class)
            and state_class.__module__ == module_name
        ):
            return state_class
    raise UnserializableStateError(f"{module_name}.{class_name} is not a model state class.")


def _is_state_module(module_name: str) -> bool:
    return any(module_name.startswith(f"{package.__name__}.") for package in STATE_PACKAGES)
