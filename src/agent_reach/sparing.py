"""Ways to import less of a library. They affect the whole process, so they are for one that is ours alone."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import Any

from pydantic import BaseModel, TypeAdapter

_ADAPTERS_OWN = vars(TypeAdapter).get("_defer_build")


@contextmanager
def validators_deferred() -> Iterator[None]:
    """The models and adapters that are defined meanwhile get their validators when they are first used."""
    BaseModel.model_config["defer_build"] = True  # Classes copy it as they are defined.
    # No setting reaches an adapter of a union, and the MCP SDK has one for each kind of message.
    TypeAdapter._defer_build = True  # type: ignore[assignment, method-assign]
    try:
        yield
    finally:
        BaseModel.model_config.pop("defer_build", None)
        TypeAdapter._defer_build = _ADAPTERS_OWN  # type: ignore[assignment, method-assign]


@contextmanager
def absent(module: str) -> Iterator[None]:
    """Meanwhile it seems not to be installed, unless it is already loaded."""
    sys.modules.setdefault(module, None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if sys.modules.get(module) is None:
            sys.modules.pop(module, None)


def defer(name: str) -> None:
    """A package's `__init__` then runs when a name is first asked of it, and not for its modules."""
    spec = find_spec(name)
    assert spec is not None
    package = sys.modules[name] = module_from_spec(spec)
    vars(package)["__getattr__"] = partial(_finish, package)
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, package)


def _finish(package: ModuleType, attribute: str) -> Any:
    if attribute.startswith("_") and attribute not in ("__all__", "__version__"):
        raise AttributeError(attribute)  # Tools such as `inspect` probe every module for these.
    assert package.__spec__ and package.__spec__.loader
    del vars(package)["__getattr__"]
    package.__spec__.loader.exec_module(package)
    return getattr(package, attribute)
