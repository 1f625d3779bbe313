"""Frozen pytree dataclasses whose fields check themselves."""

import dataclasses
import difflib
import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import MISSING
from typing import Any, ClassVar, Self, dataclass_transform

import jax
import numpy as np

Check = Callable[[str, Any], Any]
"""Takes an argument's name and value; returns the value to store, or raises."""


def field(*, default: Any = MISSING, check: Check | None = None, init: bool = True) -> Any:
    """Declare a leaf. New values reuse compiled code, and can be swept under `vmap`."""
    return dataclasses.field(default=default, init=init, metadata={"check": check})


def static_field(*, default: Any = MISSING, check: Check | None = None, init: bool = True) -> Any:
    """Declare a size, a mode or a function. Each new value compiles again."""
    return dataclasses.field(default=default, init=init, metadata={"check": check, "static": True})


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


def suggest(wrong: object, options: Iterable[str]) -> str:
    """Return the fix for a misspelt name."""
    options = list(options)
    if nearest := difflib.get_close_matches(str(wrong), options, n=1):
        return f"did you mean {nearest[0]!r}?"
    return f"choose from {', '.join(map(repr, options))}" if options else "there are none"


def is_concrete(*trees: Any) -> bool:
    """Say whether these hold values that can be checked now, rather than tracers."""
    return not any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(trees))


def optional(check: Check) -> Check:
    """Accept `None` as well."""
    return lambda name, value: None if value is None else check(name, value)


def number(
    *, above: float = -math.inf, at_least: float = -math.inf, below: float = math.inf
) -> Check:
    """Accept one finite real number in a range. Ints become floats, or they would retrace."""
    bounds = {"above": above, "at least": at_least, "below": below}
    limits = [f" {word} {bound:g}" for word, bound in bounds.items() if math.isfinite(bound)]
    wanted = "a finite number" + " and".join(limits)

    def check(name: str, value: Any) -> Any:
        if not is_concrete(value):
            return value
        if np.ndim(value) or np.asarray(value).dtype.kind not in "iuf":
            raise TypeError(f"{name}={value!r} is not one real number; pass {wanted}")
        if not (above < value < below and value >= at_least):
            raise ValueError(f"{name}={value} is out of range; pass {wanted}")
        return float(value)

    return check


def integer(*, at_least: int = 1, at_most: int = 2**31 - 1) -> Check:
    """Accept a whole number in a range, `1e5` included."""

    def check(name: str, value: Any) -> int:
        wanted = f"a whole number from {at_least} to {at_most:,}"
        if not is_concrete(value):
            raise TypeError(f"{name} sets a shape, so it cannot be traced; pass a Python int")
        if isinstance(value, float | np.floating) and float(value).is_integer():
            value = int(value)
        if np.ndim(value) or np.asarray(value).dtype.kind not in "iu":
            raise TypeError(f"{name}={value!r} is not an integer; pass {wanted}")
        if not at_least <= value <= at_most:
            raise ValueError(f"{name}={value} is out of range; pass {wanted}")
        return operator.index(value)

    return check


def integers(name: str, value: Any) -> tuple[int, ...]:
    """Accept one or more positive whole numbers."""
    if not (items := np.ravel(value).tolist()):
        raise ValueError(f"{name}={value!r} is empty; pass at least one whole number")
    return tuple(integer()(f"{name}[{i}]", item) for i, item in enumerate(items))


def function(example: str) -> Check:
    """Accept something callable."""

    def check(name: str, value: Any) -> Any:
        if not callable(value):
            raise TypeError(f"{name}={value!r} is not a function; pass, say, {example}")
        return value

    return check


def one_of(*options: Any) -> Check:
    """Accept one of a few values."""

    def check(name: str, value: Any) -> Any:
        if value not in options:
            listed = ", ".join(map(repr, options))
            raise ValueError(f"{name}={value!r} is not an option; pass one of {listed}")
        return value

    return check


def instance_of(kind: type, example: str) -> Check:
    """Accept an object of one kind."""

    def check(name: str, value: Any) -> Any:
        if not isinstance(value, kind):
            raise TypeError(
                f"{name}={value!r} is not of type {kind.__name__}; pass, say, {example}"
            )
        return value

    return check


def finite_array(*layouts: tuple[str, ...], dtype: type | None = float) -> Check:
    """Accept a copy of a non-empty array of finite numbers, in one of these layouts of axes.

    With `dtype=None` it keeps its type.
    """
    shape = " or ".join(f"[{', '.join(axes)}]" for axes in layouts)

    def check(name: str, value: Any) -> Any:
        concrete = is_concrete(value)
        try:
            array = np.asarray(value) if concrete else jax.numpy.asarray(value)
        except ValueError as error:
            raise ValueError(f"{name} is ragged; pass an array of shape {shape}") from error
        if array.dtype.kind not in "biuf":
            raise TypeError(f"{name} has dtype {array.dtype}; pass numbers")
        if array.ndim not in map(len, layouts) or array.size == 0:
            raise ValueError(f"{name} has shape {array.shape}; pass an array of shape {shape}")
        if concrete and not (finite := np.isfinite(array)).all():
            index = np.unravel_index(finite.argmin(), array.shape)
            where = ", ".join(map(str, index))
            raise ValueError(f"{name}[{where}] is {array[index]}; drop or replace such values")
        return array.astype(dtype or array.dtype.type)

    return check
