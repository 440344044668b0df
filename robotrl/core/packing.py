"""Named arrays as msgpack-ready values: the form they take in checkpoints and between processes."""

from typing import Literal

import msgspec
import numpy as np

from robotrl.core.arrays import Arrays


class PackedArray(msgspec.Struct, frozen=True):
    dtype: Literal["<f8", "<f4", "<i8", "<i4", "<i2", "|i1", "<u8", "<u4", "<u2", "|u1", "|b1"]
    shape: tuple[int, ...]
    data: bytes  # in C order


Packed = dict[str, PackedArray]


def pack(arrays: Arrays) -> Packed:
    return {
        name: PackedArray(array.dtype.str, array.shape, array.tobytes())  # type: ignore[arg-type]
        for name, array in arrays.items()
    }


def unpack(packed: Packed) -> Arrays:
    """Raises ValueError if an array's data does not fit its shape."""
    return {
        name: np.frombuffer(each.data, each.dtype).reshape(each.shape).copy() for name, each in packed.items()
    }
