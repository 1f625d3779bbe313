"""Readers for data that environments are built from."""

import gzip
import math
import os
import struct
import zlib
from pathlib import Path
from typing import Literal

import numpy as np

from jaxbandits.core.arguments import one_of

__all__ = ["load_idx_images", "read_idx"]

_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: "i2", 0x0C: "i4", 0x0D: "f4", 0x0E: "f8"}
_PREFIXES = {"train": "train", "test": "t10k"}


def read_idx(path: str | os.PathLike[str]) -> np.ndarray:
    """Read one file in the IDX format of MNIST. A name that ends in `.gz` is decompressed."""
    path = Path(path)
    try:
        raw = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is truncated or damaged ({error}); download it again") from error

    if len(raw) >= 4 and (raw[:2] != b"\0\0" or raw[2] not in _DTYPES):
        raise ValueError(
            f"{path} starts with {raw[:4].hex(' ')}, so it is not an IDX file; if it is gzipped, "
            "add .gz to its name"
        )
    if len(raw) < 4 or len(raw) < (header := 4 + 4 * raw[3]):
        raise ValueError(f"{path} is truncated inside its header; download it again")
    shape, dtype = struct.unpack_from(f">{raw[3]}I", raw, 4), np.dtype(_DTYPES[raw[2]])
    expected = header + math.prod(shape) * dtype.itemsize
    if len(raw) != expected:
        fault = "is truncated" if len(raw) < expected else "is too long"
        raise ValueError(
            f"{path} {fault}: its shape {shape} takes {expected:,} bytes, but it has "
            f"{len(raw):,}; download it again"
        )
    return np.frombuffer(raw, dtype.newbyteorder(">"), offset=header).astype(dtype).reshape(shape)


def load_idx_images(
    folder: str | os.PathLike[str], split: Literal["train", "test"] = "train"
) -> tuple[np.ndarray, np.ndarray]:
    """Return the images and labels in a folder laid out as MNIST and Fashion-MNIST are.

    Args:
        folder: Holds `train-images-idx3-ubyte` and `train-labels-idx1-ubyte`, gzipped or not.
        split: "train", or "test" for the files whose names start with `t10k`.
    """
    prefix = _PREFIXES[one_of(*_PREFIXES)("split", split)]

    def read(part: str, rank: int) -> np.ndarray:
        pattern = f"{prefix}-{part}[-.]idx{rank}-ubyte"
        paths = [
            path for end in ("", ".gz") for path in Path(folder).expanduser().glob(pattern + end)
        ]
        if not (files := [path for path in paths if path.is_file()]):
            raise FileNotFoundError(
                f"folder={str(folder)!r} has no {prefix}-{part}-idx{rank}-ubyte, gzipped or not; "
                "pass the folder that holds the IDX files"
            )
        return read_idx(files[0])

    return read("images", 3), read("labels", 1)
