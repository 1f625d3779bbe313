import gzip
import struct

import numpy as np
import pytest

import jaxbandits as jb

IMAGES, LABELS = np.arange(24, dtype=np.uint8).reshape(2, 3, 4), np.array([7, 1], np.uint8)


def idx(array, code=8):
    return struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape) + array.tobytes()


@pytest.mark.parametrize(("suffix", "pack"), [("", bytes), (".gz", gzip.compress)])
@pytest.mark.parametrize(
    ("split", "prefix", "joint"), [("train", "train", "-"), ("test", "t10k", ".")]
)
def test_reads_a_folder_gzipped_or_not(tmp_path, suffix, pack, split, prefix, joint):
    (tmp_path / f"{prefix}-images{joint}idx3-ubyte{suffix}").write_bytes(pack(idx(IMAGES)))
    (tmp_path / f"{prefix}-labels{joint}idx1-ubyte{suffix}").write_bytes(pack(idx(LABELS)))
    images, labels = jb.datasets.load_idx_images(tmp_path, split)
    np.testing.assert_array_equal(images, IMAGES, strict=True)
    np.testing.assert_array_equal(labels, LABELS, strict=True)


def test_reads_big_endian_floats(tmp_path):
    (tmp_path / "floats").write_bytes(idx(np.array([1.5, -2], ">f4"), code=0x0D))
    assert jb.datasets.read_idx(tmp_path / "floats").tolist() == [1.5, -2]


@pytest.mark.parametrize(
    ("name", "whole"), [("a", idx(IMAGES)), ("a.gz", gzip.compress(idx(IMAGES), mtime=0))]
)
def test_a_file_cut_anywhere_is_called_truncated(tmp_path, name, whole):
    for length in range(len(whole)):
        (tmp_path / name).write_bytes(whole[:length])
        with pytest.raises(ValueError, match=rf"{name} is truncated.*download it again"):
            jb.datasets.read_idx(tmp_path / name)


def test_names_other_faults(tmp_path):
    (tmp_path / "a").write_bytes(gzip.compress(idx(IMAGES)))
    with pytest.raises(ValueError, match=r"not an IDX file; if it is gzipped, add \.gz"):
        jb.datasets.read_idx(tmp_path / "a")
    with pytest.raises(FileNotFoundError, match="has no train-images-idx3-ubyte"):
        jb.datasets.load_idx_images(tmp_path)
