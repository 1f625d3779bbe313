"""Kernels and control flow that stay cheap under `vmap`.

`vmap` puts the batch first, so XLA vectorises over a trial's own axes, which are often 2 to 20
long. With the batch last, every instruction works on a full vector of trials instead.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap

Tree = TypeVar("Tree")
Kernel = Callable[..., Any]

WIDE_BATCH = 16
"""Enough trials to gain from having the batch last. With short axes, fewer do."""

SMALL_DIM = 32
"""The longest axis that gains from it. Beyond this, unrolled kernels compile too slowly."""

_MAX_UNSPREAD_WORK = 4000  # trials x dim^3. A batched SVD has hung at 32,000, and not at this.


def compute_once(array: Array) -> Array:
    """Return `array` in a form that XLA stores, rather than recomputing it in each of its users.

    XLA never duplicates a division. `optimization_barrier` has no such effect in jax 0.10 on CPUs.
    """
    return array / jnp.where(jnp.isnan(array), array, 1)


def is_small(shapes: Any) -> bool:
    """Say whether one trial's arrays are small enough to keep the batch last."""
    return all(leaf.size <= SMALL_DIM**2 for leaf in jax.tree.leaves(shapes))


def _with_batch(tree: Tree, batched: Any, size: int) -> Tree:
    return jax.tree.map(
        lambda leaf, has_axis: leaf if has_axis else lax.broadcast(leaf, (size,)), tree, batched
    )


def _move(tree: Tree, source: int, destination: int) -> Tree:
    return jax.tree.map(lambda leaf: jnp.moveaxis(leaf, source, destination), tree)


def lapack(function: Callable[..., Tree]) -> Callable[..., Tree]:
    """Keep a function of matrices from giving LAPACK a large batch on a CPU.

    jax 0.10 spreads such a batch over XLA's thread pool, and waits on one of that pool's threads.
    With a device on every core, all of them can wait for ever. A loop over the batch cannot.
    """
    kernel = custom_vmap(lambda *args: function(*args))  # so that its options keep their defaults

    @kernel.def_vmap
    def _(size: int, batched: list[bool], *args: Array) -> Any:
        args, whole = _with_batch(args, tuple(batched), size), jax.vmap(function)
        if size * max(args[0].shape[1:]) ** 3 <= _MAX_UNSPREAD_WORK:
            result = whole(*args)
        else:
            result = lax.platform_dependent(
                *args, cpu=lambda *args: lax.map(lambda one: kernel(*one), args), default=whole
            )
        return result, jax.tree.map(lambda _: True, result)

    return kernel


def with_wide_kernel(wide: Kernel) -> Callable[[Kernel], Kernel]:
    """Make a function call `wide` for a large batch of small arrays, with the batch last."""

    def decorate(plain: Kernel) -> Kernel:
        kernel = custom_vmap(plain)

        @kernel.def_vmap
        def _(size: int, batched: list[bool], *args: Any) -> Any:
            args = _with_batch(args, tuple(batched), size)
            longest = max(jax.tree.leaves(args)[0].shape[1:], default=1)
            if size < min(WIDE_BATCH, longest / 2) or longest > SMALL_DIM:
                result = jax.vmap(plain)(*args)
            else:
                result = _move(wide(*_move(args, 0, -1)), -1, 0)
            return result, jax.tree.map(lambda _: True, result)

        return kernel

    return decorate


def batch_last(function: Kernel) -> Kernel:
    """Like `with_wide_kernel`, for a function that also broadcasts over a trailing axis."""
    return with_wide_kernel(function)(function)


def scan_spans(
    body: Callable[[Any, Array, Tree], Tree],
    emit: Callable[[Any, Array, Tree], Any],
    marks: Array,
    wanted: Array,
    inputs: Any,
    carry: Tree,
) -> tuple[Tree, Any]:
    """Run `carry = body(inputs, i, carry)` for each i from the first mark up to the last.

    Also returns `emit(inputs, mark, carry)` for each later mark, stacked; zeros past the first
    `wanted` of them. Marks are traced but not batched, so one executable serves any schedule.
    Under `vmap` a small carry stays batch last, where `scan` would transpose it twice a pass.
    """

    def run(body: Any, emit: Any, marks: Array, wanted: Array, inputs: Any, carry: Tree) -> Any:
        def span(carry: Tree, bounds: tuple[Array, Array, Array]) -> tuple[Tree, Any]:
            start, stop, is_wanted = bounds
            carry = lax.fori_loop(start, stop, functools.partial(body, inputs), carry)
            record = functools.partial(emit, inputs, stop, carry)
            blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(record))
            return carry, lax.cond(is_wanted, record, lambda: blank)

        return lax.scan(span, carry, (marks[:-1], marks[1:], jnp.arange(len(marks) - 1) < wanted))

    spans = custom_vmap(lambda *args: run(body, emit, *args))
    small = is_small(carry)

    @spans.def_vmap
    def _(size: int, batched: Any, marks: Array, wanted: Array, inputs: Any, carry: Tree) -> Any:
        axis = -1 if small and size >= WIDE_BATCH else 0
        axes = (jax.tree.map(lambda has_axis: 0 if has_axis else None, batched[2]), None, axis)
        carry = _move(_with_batch(carry, batched[3], size), 0, axis)
        carry, emitted = run(
            jax.vmap(body, axes, axis), jax.vmap(emit, axes), marks, wanted, inputs, carry
        )
        outputs = _move(carry, axis, 0), _move(emitted, 1, 0)
        return outputs, jax.tree.map(lambda _: True, outputs)

    return spans(marks, wanted, inputs, carry)


@custom_vmap
def any_in_batch(flag: Array) -> Array:
    """Return `flag`; under `vmap`, whether it is set in any trial, as one unbatched value.

    A `cond` or a loop that it steers stays a branch, so its body must leave other trials alone.
    """
    return flag


@any_in_batch.def_vmap
def _(size: int, batched: list[bool], flag: Array) -> tuple[Array, bool]:
    return any_in_batch(flag.any()), False


def rarely(needed: Array, correct: Kernel, value: Array, *args: Any) -> Array:
    """Return `correct(value, *args)` if `needed`, and `value` otherwise.

    Under `vmap`, a `cond` would correct every trial. This gathers the few that need it.
    """

    @custom_vmap
    def maybe(needed: Array, value: Array, args: Any) -> Array:
        return lax.cond(needed, correct, lambda value, *_: value, value, *args)

    @maybe.def_vmap
    def _(size: int, batched: list[Any], *operands: Any) -> tuple[Array, bool]:
        needed, value, args = _move(_with_batch(operands, tuple(batched), size), 0, -1)

        def correct_some(carry: tuple[Array, Array]) -> tuple[Array, Array]:
            pending, value = carry
            _, rows = lax.top_k(pending.astype(jnp.float32), max(1, size // 32))
            old, some = jax.tree.map(lambda leaf: leaf[..., rows], (value, args))
            new = jnp.where(pending[rows], jax.vmap(correct, -1, -1)(old, *some), old)
            return pending.at[rows].set(False), value.at[..., rows].set(new)

        _, value = lax.while_loop(lambda carry: carry[0].any(), correct_some, (needed, value))
        return _move(value, -1, 0), True

    return maybe(needed, value, args)
