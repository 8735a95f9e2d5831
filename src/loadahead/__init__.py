"""Short-term electric load forecasting: `read` a history, then `forecast` or `backtest` it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from loadahead.api import *  # noqa: F403

    __version__: str
else:
    # The API is imported on first use, so that `loadahead --help` does not wait for pandas. This
    # file avoids `lazy import`, so that modules of plain array code can be imported on Python 3.12.
    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version("loadahead")
        if not name.startswith("_") or name == "__all__":
            api = import_module("loadahead.api")
            if name in api.__all__ or name == "__all__":
                return getattr(api, name)
        raise AttributeError(f"module 'loadahead' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __getattr__("__all__")
