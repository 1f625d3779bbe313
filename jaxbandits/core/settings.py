"""Frozen pytree dataclasses whose fields check themselves."""

import dataclasses
from dataclasses import MISSING
from typing import Any, ClassVar, Self, dataclass_transform

import jax

from jaxbandits.core.arguments import Check, suggest


def field(*, default: Any = MISSING, check: Check | None = None, **options: Any) -> Any:
    """Declare a leaf. New values reuse compiled code, and can be swept under `vmap`."""
    return dataclasses.field(default=default, **options, metadata={"check": check})


def static_field(*, default: Any = MISSING, check: Check | None = None, **options: Any) -> Any:
    """Declare a size, a mode or a function. Each new value compiles again."""
    return dataclasses.field(default=default, **options, metadata={"check": check, "static": True})


@dataclass_transform(frozen_default=True, field_specifiers=(field, static_field))
class Settings:
    """Base of agents, environments and their parts: subclasses are frozen pytree dataclasses.

    Fields are checked when a user builds the object. JAX rebuilds it without `__init__`, so
    checks never meet its placeholders.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls, kw_only: bool = False) -> None:
        dataclasses.dataclass(cls, frozen=True, eq=False, kw_only=kw_only)
        fields = dataclasses.fields(cls)
        static = tuple(f.name for f in fields if f.metadata.get("static"))
        leaves = tuple(f.name for f in fields if f.name not in static)
        paths = tuple(map(jax.tree_util.GetAttrKey, leaves))

        def flatten(self: Any) -> tuple[list[Any], tuple[Any, ...]]:
            children = [(path, getattr(self, path.name)) for path in paths]
            return children, tuple(getattr(self, name) for name in static)

        def unflatten(constants: tuple[Any, ...], children: Any) -> Any:
            self = object.__new__(cls)
            vars(self).update(zip(static + leaves, (*constants, *children), strict=True))
            return self

        jax.tree_util.register_pytree_with_keys(cls, flatten, unflatten)

    def __post_init__(self) -> None:
        for spec in dataclasses.fields(self):
            if check := spec.metadata.get("check"):
                name = f"{type(self).__name__}: {spec.name}"
                vars(self)[spec.name] = check(name, getattr(self, spec.name))
            elif spec.type in (float, "float") and type(vars(self).get(spec.name)) is int:
                vars(self)[spec.name] = float(getattr(self, spec.name))  # an int would retrace

    def replace(self, **changes: Any) -> Self:
        """Return a checked copy with some fields changed."""
        for name in changes.keys() - set(names := self.setting_names()):
            raise TypeError(
                f"{type(self).__name__} has no setting {name!r}; {suggest(name, names)}"
            )
        return dataclasses.replace(self, **changes)

    @classmethod
    def setting_names(cls) -> list[str]:
        """Return the names of the fields that users set."""
        return [spec.name for spec in dataclasses.fields(cls) if spec.init]
