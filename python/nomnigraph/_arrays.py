"""The arrays and element types that the extension cannot take or give by itself.

NumPy is imported with this module, which happens when the first array is needed.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
import numpy.typing as npt

from ._core import Value
from ._errors import Error

# By ONNX's numbers, from 1 on. Those from bfloat16 on are the types of ml_dtypes.
_NAMES = """float32 uint8 int8 uint16 int16 int32 int64 object bool float16 float64 uint32 uint64
    complex64 complex128 bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz uint4
    int4 float4_e2m1fn float8_e8m0fnu uint2 int2 float6_e2m3fn float6_e3m2fn""".split()  # noqa: SIM905
_FIRST_OF_ML_DTYPES = _NAMES.index("bfloat16") + 1
_DLPACK_CUDA = 2
# ONNX packs these, with the first element in the lowest bits. NumPy gives each a byte.
_BITS = {"int2": 2, "int4": 4, "float4": 4, "float6": 6}


def _packed_bits(dtype: np.dtype[Any]) -> int | None:
    return _BITS.get(dtype.name.removeprefix("u").partition("_")[0])


@functools.cache
def dtype_of(number: int) -> np.dtype[Any] | None:
    if not 0 < number <= len(_NAMES):
        return None
    if number >= _FIRST_OF_ML_DTYPES:
        import ml_dtypes  # noqa: F401  (it tells NumPy of its types)
    return np.dtype(_NAMES[number - 1])


def number_of(dtype: Any) -> int:
    name = dtype if isinstance(dtype, str) and dtype in _NAMES else np.dtype(dtype).name
    if name not in _NAMES:
        raise Error(f"ONNX has no element type {name}")
    return _NAMES.index(name) + 1


def to_bytes(given: Any) -> tuple[npt.NDArray[np.uint8], int, tuple[int, ...]]:
    if getattr(given, "requires_grad", False):
        raise Error("this tensor records gradients; give `tensor.detach()`")
    if hasattr(given, "__dlpack_device__") and given.__dlpack_device__()[0] == _DLPACK_CUDA:
        raise Error("this tensor is on a GPU; copy it to the host, or use `run_on_device`")
    if isinstance(given, list | tuple) and any(isinstance(each, Value | str) for each in given):
        raise Error(
            f"{given} is no list of numbers: give values as operands of their own, and take a size"
            " that varies from op.Shape"
        )
    is_dlpack = hasattr(given, "__dlpack__") and not hasattr(given, "__array__")
    array = np.from_dlpack(given) if is_dlpack else np.asarray(given)
    if array.dtype.kind in "OSUTMm" or array.dtype.names:
        raise Error(
            f"expected an array of numbers, but got {type(given).__name__} of {array.dtype}"
        )
    flat = np.ascontiguousarray(array.reshape(-1), array.dtype.newbyteorder("=")).view(np.uint8)
    if bits := _packed_bits(array.dtype):
        digits = np.unpackbits(flat[:, None], axis=1, count=bits, bitorder="little")
        flat = np.packbits(digits, bitorder="little")
    return flat, number_of(array.dtype), array.shape


def from_bytes(raw: npt.NDArray[np.uint8], number: int, shape: list[int]) -> npt.NDArray[Any]:
    dtype = dtype_of(number)
    assert dtype is not None
    is_writeable = raw.flags.writeable
    if bits := _packed_bits(dtype):
        digits = np.unpackbits(raw, count=math.prod(shape) * bits, bitorder="little")
        raw = np.packbits(digits.reshape(-1, bits), axis=1, bitorder="little").reshape(-1)
        raw.flags.writeable = is_writeable
    return raw.view(dtype).reshape(shape)


def as_result(given: Any, dtype: np.dtype[Any] | None) -> npt.NDArray[Any]:
    """A kernel may compute in more digits than its result has, but in no other kind of number."""
    array = np.asarray(given)
    if dtype is None or (array.dtype.kind == "f" and dtype.kind in "iub"):
        return array
    return array.astype(dtype, copy=False) if array.dtype.kind in "fiub" else array
