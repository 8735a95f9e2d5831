import os
import re
from dataclasses import field, fields, make_dataclass

import pytest
from hypothesis import HealthCheck, settings
lazy from helpers import REDUCED_TRAINING_SETTINGS

from loadahead.models.registry import MODELS, load_model_class
from loadahead.parallel.allocator import configure_allocator

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

configure_allocator()
# The tests' networks take longer to compile than to run.
os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=1"
if "PYTEST_XDIST_WORKER" in os.environ:
    # Each core already runs one test process. JAX reads NPROC.
    os.environ.update(OMP_NUM_THREADS="1", NPROC="1")


def override_defaults(model_class, defaults):
    """Return a subclass of `model_class` whose fields have `defaults`, where it has such fields."""
    overrides = [
        (original.name, object, field(default=defaults[original.name], metadata=original.metadata))
        for original in fields(model_class)
        if original.name in defaults
    ]
    if not overrides:
        return model_class
    return make_dataclass(
        model_class.__name__, overrides, bases=(model_class,), frozen=True, kw_only=True
    )


@pytest.fixture
def reduce_training_steps(monkeypatch):
    """Make `REDUCED_TRAINING_SETTINGS` the defaults of the models that are selected by name.

    Every component still runs. Use it to test invariants, not accuracy.
    """
    for name in MODELS:
        model_class = override_defaults(load_model_class(name), REDUCED_TRAINING_SETTINGS)
        monkeypatch.setitem(MODELS, name, lambda model_class=model_class: model_class)


@pytest.fixture
def stub_models_with_naive(monkeypatch):
    """Replace `auto` and `linear` by `naive`, for tests of the code that calls a model."""
    for name in ("auto", "linear"):
        monkeypatch.setitem(MODELS, name, MODELS["naive"])


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Run tests that share cached results in one process: each file's, and all that use JAX."""
    for item in items:
        uses_jax = re.search(r"networks|studies|\[.*(lstm|\bbp\b)", item.nodeid)
        item.add_marker(pytest.mark.xdist_group("jax" if uses_jax else item.path.stem))
