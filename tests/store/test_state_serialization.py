"""The serialization of model states, and the source hash that versions them."""

import inspect
import json
import shutil
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from helpers import FAST_SETTINGS, make_load_table

import loadahead as la
from loadahead.data.history import History
from loadahead.forecasting.schedule import build_forecast_schedule, parse_horizon
from loadahead.messages import Message, Option, Severity, label_message
from loadahead.models.registry import MODELS, create_builtin_model
from loadahead.store.state_serialization import (
    UnserializableStateError,
    deserialize_state,
    get_model_source_directories,
    hash_model_source,
    hash_source_directories,
    serialize_state,
)

HISTORY = la.read(make_load_table(days=60))


def fit_builtin_model(name):
    """Return the model, its fitted state, and the history that it was fitted on."""
    history = HISTORY
    if name == "auto":
        # Some ensemble members are trained only on a long history that is often negative.
        table = make_load_table("2023-01-02", 340)
        history = la.read(table.assign(load=table["load"] - table["load"].quantile(0.3)))
    model = create_builtin_model(name, FAST_SETTINGS)
    schedule = build_forecast_schedule(history, None, parse_horizon("1d"))
    (task,) = schedule.build_tasks(history.clock, (0.5,), 0)
    history_as_of = history.slice_as_of(task.issue_time)
    return model, model.fit(history_as_of, task), history_as_of


def find_state_classes(value):
    """Return the dataclasses in a state, except those whose fields are not stored."""
    if isinstance(value, History | Message):
        return set()
    if is_dataclass(value):
        members = [getattr(value, field.name) for field in fields(value)]
        return {type(value)} | find_state_classes(members)
    if isinstance(value, dict | frozendict):
        return find_state_classes(list(value.items()))
    if isinstance(value, list | tuple | set | frozenset):
        return set().union(*map(find_state_classes, value))
    return set()


def copy_model_source(destination):
    """Copy the hashed directories into `destination`, and return each copy by its original."""
    ignore = shutil.ignore_patterns("__pycache__")
    return {
        directory: shutil.copytree(directory, destination / directory.name, ignore=ignore)
        for directory in get_model_source_directories()
    }


@pytest.mark.parametrize("name", MODELS)
def test_builtin_state_is_serializable_and_versioned_by_source_hash(name, tmp_path):
    model, state, history_as_of = fit_builtin_model(name)
    data = serialize_state(state)
    assert serialize_state(deserialize_state(data, history_as_of)) == data

    copies = copy_model_source(tmp_path)
    hashes = [hash_source_directories(copies.values())]
    assert hashes == [hash_model_source()]
    for path in {Path(inspect.getfile(cls)) for cls in {type(model), *find_state_classes(state)}}:
        (directory,) = (directory for directory in copies if path.is_relative_to(directory))
        with (copies[directory] / path.relative_to(directory)).open("a") as stream:
            stream.write("# edited\n")
        hashes.append(hash_source_directories(copies.values()))
    assert len(set(hashes)) == len(hashes)


def test_source_hash_of_directory_without_python_files_raises_error(tmp_path):
    with pytest.raises(FileNotFoundError, match="No Python source files"):
        hash_source_directories([*get_model_source_directories(), tmp_path])


def test_round_trip_preserves_containers_scalars_and_array_layout():
    plain_values = [None, True, 1.5, "text", (1, 2), {3}, {(4, 5): []}, frozendict(key=6)]
    array = np.asfortranarray(np.arange(6.0).reshape(2, 3))
    data = serialize_state([plain_values, np.float32(7), array])
    restored_values, restored_scalar, restored_array = deserialize_state(data, HISTORY)
    assert restored_values == plain_values
    assert list(map(type, restored_values)) == list(map(type, plain_values))
    assert (type(restored_scalar), restored_scalar) == (np.float32, 7)
    np.testing.assert_array_equal(restored_array, array)
    assert restored_array.flags.f_contiguous


def test_round_trip_preserves_messages():
    message = label_message(
        "auto", Message("common.list", Severity.WARNING, items=(Option("seed"), 1))
    )
    restored = deserialize_state(serialize_state(message), HISTORY)
    assert restored == message
    assert restored.severity is Severity.WARNING
    assert restored.render(language="zh") == message.render(language="zh")


@pytest.mark.parametrize(
    ("module_name", "class_name"),
    [
        ("os", "system"),
        ("loadahead.data.time_grid", "TimeGrid"),
        ("loadahead.models.protocol", "TimeGrid"),
        ("loadahead.models.protocol", "get_capabilities"),
    ],
)
def test_deserialization_rejects_names_other_than_state_dataclasses(module_name, class_name):
    structure = json.dumps(["object", [module_name, class_name, {}]])
    with pytest.raises(UnserializableStateError):
        deserialize_state(safetensors.numpy.save({}, {"state": structure}), HISTORY)
