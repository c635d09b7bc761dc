"""Tensors that stay on the device, on the stand-in for a GPU that `./dev test` builds."""

import gc
from pathlib import Path

import numpy as np
import pytest
from support import W, X, close, layer, unary

import nomnigraph as nom

STAND_IN = Path(__file__).parents[2] / "build/tests/cuda/libstand_in.so"


@pytest.fixture
def doubling(monkeypatch, tmp_path_factory):
    if not STAND_IN.exists():
        pytest.skip("the stand-in needs the CUDA Toolkit")
    for library in "NOM_CUDA_DRIVER", "NOM_NVRTC", "NOM_CUBLAS":
        monkeypatch.setenv(library, str(STAND_IN))
    monkeypatch.setenv("NOM_CACHE_DIR", str(tmp_path_factory.getbasetemp()))
    return nom.compile(unary(lambda b, x: x * 2), device="cuda")


class Foreign:
    """Another library's tensor, which is known by DLPack alone."""

    def __init__(self, tensor):
        self.tensor, self.streams = tensor, []

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()

    def __dlpack__(self, *, stream):
        self.streams.append(stream)
        return self.tensor.__dlpack__(stream=stream)


def test_outputs_stay_on_the_device_and_feed_any_executable(doubling):
    (y,) = doubling.run_on_device({"x": X})
    assert isinstance(y, nom.DeviceTensor)
    assert (y.shape, y.dtype, y.__dlpack_device__()) == ((2, 4), np.float32, (2, 0))
    (y,) = doubling.run_on_device({"x": y})
    (z,) = nom.compile(layer(), device="cuda").run_on_device({"x": y})
    gc.collect()
    close(y.numpy(), 4 * X)
    close(z.numpy(), np.maximum(4 * X @ W * 3, 0))


def test_another_library_lends_its_tensor_and_is_told_our_stream(doubling):
    foreign = Foreign(doubling.run_on_device({"x": X})[0])
    close(doubling.run_on_device({"x": foreign})[0].numpy(), 4 * X)
    assert len(foreign.streams) == 1 and foreign.streams[0] > 2


def test_mistakes_with_device_tensors_are_named(doubling):
    (y,) = doubling.run_on_device({"x": X})
    with pytest.raises(nom.Error, match="run_on_device"):
        doubling.run({"x": y})
    with pytest.raises(nom.Error, match="compile it for CUDA"):
        nom.compile(layer()).run_on_device({"x": y})
    with pytest.raises(nom.Error, match=r"must be f32\[3\], but got f32\[2,4\]"):
        nom.compile(unary(lambda b, x: -x, shape=(3,)), device="cuda").run_on_device({"x": y})
    with pytest.raises(BufferError, match="numpy"):
        y.__dlpack__(copy=True)
