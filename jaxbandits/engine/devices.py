"""The devices of a run, on one host or many."""

import io
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

Tree = TypeVar("Tree")
Arrays = dict[str, np.ndarray]

SPLIT, WHOLE = PartitionSpec("trials"), PartitionSpec()


def use_all_cores() -> int:
    """Give JAX one CPU device for each core that this process may use, and return their number.

    A simulation is too fine-grained for XLA to spread over cores by itself. Call this before any
    JAX operation. It does not affect GPUs or TPUs.
    """
    import psutil

    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()
    try:
        jax.config.update("jax_num_cpu_devices", cores)
    except RuntimeError as error:
        if jax.local_device_count("cpu") != cores:
            raise RuntimeError(
                "jb.use_all_cores() came after JAX started its CPU backend; call it right after "
                "the imports (in a notebook, restart the kernel first)"
            ) from error
    return cores


def mesh() -> Mesh:
    """Return all devices of all hosts, along the axis of trials."""
    return Mesh(np.array(jax.devices()), ("trials",))


def device_memory() -> int | None:
    """Return the bytes that one accelerator offers; `None` on a CPU, which uses the host's."""
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")


def put(tree: Tree, layout: PartitionSpec) -> Tree:
    """Place arrays that every host holds in full."""
    sharding = NamedSharding(mesh(), layout)
    if jax.process_count() == 1:
        return jax.device_put(tree, sharding)
    return jax.tree.map(
        lambda leaf: jax.make_array_from_callback(leaf.shape, sharding, leaf.__getitem__),
        jax.tree.map(np.asarray, tree),
    )


def gather(tree: Tree) -> Tree:
    """Give every host the whole of each array."""
    if jax.process_count() == 1:
        return jax.device_get(tree)
    from jax.experimental import multihost_utils

    return multihost_utils.process_allgather(tree, tiled=True)


def is_leader() -> bool:
    """Say whether this is the process that decides, reports and writes."""
    return jax.process_index() == 0


def agree(*values: int) -> list[int]:
    """Return the leader's values on every host, so that all make the same calls."""
    if jax.process_count() == 1:
        return list(values)
    return _broadcast(np.array(values, np.int32)).tolist()


def from_leader(read: Callable[[], Arrays]) -> Arrays:
    """Call `read` on the leader alone, and give every host its result or its error."""
    if jax.process_count() == 1:
        return read()
    buffer, failure = io.BytesIO(), None
    if is_leader():
        try:
            np.savez(buffer, allow_pickle=False, **read())
        except Exception as error:  # the others would wait for ever
            buffer, failure = io.BytesIO(str(error).encode()), error
    size, failed = agree(len(buffer.getvalue()), failure is not None)
    sent = np.frombuffer(buffer.getvalue().ljust(size, b"\0"), np.uint8)
    received = _broadcast(sent).astype(np.uint8).tobytes()
    if failed:
        raise failure or RuntimeError(f"process 0 failed: {received.decode()}")
    return dict(np.load(io.BytesIO(received)))


def _broadcast(array: np.ndarray) -> Any:
    from jax.experimental import multihost_utils

    return multihost_utils.broadcast_one_to_all(array)
