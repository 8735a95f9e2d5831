"""A series' stored fits, and their entries in the manifest.

The JSON keys belong to the store format. They are spelled out so that a renamed field fails a test.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import safetensors.numpy

from loadahead.data.durations import Duration
from loadahead.data.history import History
from loadahead.forecasting.refit_policy import FitConditions
from loadahead.models.protocol import Model
from loadahead.store.directory import ManifestEntry, StoreDirectory, hash_bytes
from loadahead.store.fingerprint import DataFingerprint
from loadahead.store.state_serialization import (
    UnserializableStateError,
    hash_model_source,
    serialize_state,
)

CONDITION_KEYS = (
    *("issue_time", "first_interval", "refit_time", "unit_change_count", "reading_age_seconds"),
    "missing_weather_fraction",
)
FINGERPRINT_KEYS = ("issue_time", "past_hash", "full_hash")


@dataclass(frozen=True)
class StoredFit:
    """A fitted model in a store.

    Attributes:
        model_name: The name of the model in the output.
        settings_json: The result of `serialize_settings`.
        conditions: The state of the data at the fit.
        fingerprint: The data as of the fit or, if the model learns in `update`, as of the latest
            forecast that used the fit.
        serialized_state: The model's state at that time, or None if it is not serializable.
    """

    model_name: str
    settings_json: str
    conditions: FitConditions
    fingerprint: DataFingerprint
    serialized_state: bytes | None


def serialize_settings(
    model: Model, horizon: Duration, train: Duration | None, seed: int, history: History
) -> str:
    """Return, as JSON, everything besides the data that determines a fit.

    A stored fit is reused only if this text is identical. A model is identified by its class, its
    serializable attributes, and the source code of the built-in models.
    """
    model_class = type(model)
    hyperparameters = {
        name: encoded
        for name, value in getattr(model, "__dict__", {}).items()
        if (encoded := _encode_attribute(value)) is not None
    }
    settings = {
        "class": f"{model_class.__module__}.{model_class.__qualname__}",
        "settings": hyperparameters,
        "horizon": str(horizon),
        "train": str(train),
        "seed": int(seed),
        "clean": history.cleaner is not None,
        "data_delay": history.data_delay_seconds,
        "code": hash_model_source(),
    }
    return json.dumps(settings, default=repr)


def _encode_attribute(value: object) -> object:
    """Return a scalar or tuple itself, the hash of any other serializable `value`, or None."""
    if value is None or isinstance(value, str | int | float | tuple):
        return value
    try:
        return hash_bytes(serialize_state(value))
    except UnserializableStateError:
        return None


def load_fits(directory: StoreDirectory, series_name: str) -> list[StoredFit]:
    """Read the fits of a series, in the order in which they were saved."""
    return [_deserialize_fit(entry, directory) for entry in directory.series[series_name]["fits"]]


def save_fits(directory: StoreDirectory, series_name: str, fits: Sequence[StoredFit]) -> None:
    """Replace the fits of a series. The change persists when `directory` is committed."""
    directory.series[series_name]["fits"] = [_serialize_fit(fit, directory) for fit in fits]


def _serialize_fit(fit: StoredFit, directory: StoreDirectory) -> ManifestEntry:
    """Write the fit's arrays to `directory`, and return its manifest entry."""
    state, fingerprint = fit.serialized_state, fit.fingerprint
    recent_values = safetensors.numpy.save({"values": fingerprint.recent_values})
    return {
        "model": fit.model_name,
        "settings": fit.settings_json,
        "conditions": {key: getattr(fit.conditions, key) for key in CONDITION_KEYS},
        "fingerprint": {key: getattr(fingerprint, key) for key in FINGERPRINT_KEYS},
        "recent_values": directory.write_file(recent_values, ".safetensors"),
        "state": None if state is None else directory.write_file(state, ".safetensors"),
    }


def _deserialize_fit(entry: ManifestEntry, directory: StoreDirectory) -> StoredFit:
    """Build the fit of a manifest entry, reading its arrays from `directory`."""
    recent_values = safetensors.numpy.load(directory.read_file(entry["recent_values"]))["values"]
    return StoredFit(
        entry["model"],
        entry["settings"],
        FitConditions(**entry["conditions"]),
        DataFingerprint(recent_values=recent_values, **entry["fingerprint"]),
        None if entry["state"] is None else directory.read_file(entry["state"]),
    )
