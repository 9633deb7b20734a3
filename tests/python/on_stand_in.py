"""Cases that run with tests/data/driver.c as the driver, whose device memory is the host's.

It runs no kernel, and aborts if a call has no context or if memory is left at the end. NumPy stands
for a framework, as an independent reader and writer of DLPack.
"""

import ctypes
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pinna

CPU, CUDA = 1, 2


def on_device(capsule, device):
    """Sets the kind of device in a capsule's tensor, which follows its pointer."""
    pointer_in = ctypes.pythonapi.PyCapsule_GetPointer
    pointer_in.argtypes, pointer_in.restype = [ctypes.py_object, ctypes.c_char_p], ctypes.c_void_p
    ctypes.c_int32.from_address(pointer_in(capsule, b"dltensor") + 8).value = device
    return capsule


class ByDlpack:
    def __init__(self, array, device=CUDA):
        self.array, self.device, self.streams = array, device, []

    def __dlpack_device__(self):
        return self.device, 0

    def __dlpack__(self, stream=None):
        self.streams.append(stream)
        return on_device(self.array.__dlpack__(), self.device)


class ByInterface:
    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__array_interface__


def protocols(bank, cross):
    lent, references = ByDlpack(cross), sys.getrefcount(cross)
    features = ThreadPoolExecutor(1).submit(bank, lent).result()
    assert lent.streams[0] > 2 and sys.getrefcount(cross) == references
    assert features.shape == (2, 6, 40, 121) == bank(ByInterface(cross)).shape
    assert features.__dlpack_device__() == (CUDA, 0) and "(2, 6, 40, 121)" in repr(features)
    assert bank(ByDlpack(cross[:0])).shape == (0, 6, 40, 121)
    for lend in (ByDlpack, ByInterface):
        out = lend(np.zeros(features.shape, np.float32))
        assert bank(lend(cross), out=out) is out

    features.__dlpack__()  # A capsule that nobody takes frees its share.
    taken = np.from_dlpack(ByDlpack(features, CPU))
    assert (taken.shape, taken.dtype) == (features.shape, np.float32) and taken.flags.c_contiguous
    assert taken.ctypes.data == features.__cuda_array_interface__["data"][0]
    bank.close()
    del features
    assert not taken.any()


def refusals(bank, cross):
    out = np.zeros((2, 6, 40, 121), np.float32)
    for lend in (ByDlpack, ByInterface):
        with pytest.raises(TypeError, match="cross has another type than complex64"):
            bank(lend(cross.astype(complex)))
        with pytest.raises(TypeError, match="out has another type than float32"):
            bank(lend(cross), out=lend(out.astype(float)))
        with pytest.raises(pinna.InputError, match="cross is not contiguous"):
            bank(lend(cross[:, ::2]))
        with pytest.raises(pinna.InputError, match="the 2049 bins"):
            bank(lend(cross[..., :9].copy()))
        with pytest.raises(pinna.InputError, match=r"of the shape \[2, 6, 40, 121\]"):
            bank(lend(cross), out=lend(out[:1]))
    out.flags.writeable = False
    with pytest.raises(pinna.InputError, match="can be written"):
        bank(ByDlpack(cross), out=ByInterface(out))
    with pytest.raises(pinna.InputError, match="made for the CPU"):
        pinna.FilterBank(16_000, backend="cpu")(ByDlpack(cross))


def foreign_memory(bank, cross):
    for owner, cure in [("1", "autoprimaryctx"), ("2", "CUDA_VISIBLE_DEVICES")]:
        os.environ["OWNER"] = owner
        with pytest.raises(pinna.InputError, match=f"cross: .*{cure}"):
            bank(ByInterface(cross))


with pinna.FilterBank(16_000, backend="cuda") as made:
    globals()[sys.argv[1]](made, np.ones((2, 6, 2049), np.complex64))
print("done")
