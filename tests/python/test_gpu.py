"""The filter bank beside PyTorch and CuPy. Without a GPU and those, all of it is skipped."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scenes import output_of, python

import pinna

torch, cupy = pytest.importorskip("torch"), pytest.importorskip("cupy")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs an NVIDIA GPU")

CROSS = (np.random.default_rng(0).normal(size=(50, 6, 2049, 2)) @ [1, 1j]).astype(np.complex64)
EXPECTED = pinna.FilterBank(48_000, backend="cpu")(CROSS)
# A kernel that spins for so many clock cycles holds its stream up for about 0.1 s.
CYCLES = 200_000_000


class OnlyInterface:
    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


def check(features):
    np.testing.assert_allclose(torch.from_dlpack(features).cpu().numpy(), EXPECTED, atol=1e-5)


def beside_a_model(bank_is_first):
    """It runs in a process of its own, in which nobody has used CUDA yet."""
    bank = pinna.FilterBank(48_000, backend="cuda") if bank_is_first else None
    if bank:
        np.testing.assert_allclose(bank(CROSS), EXPECTED, atol=1e-5)
    model = torch.nn.Conv2d(6, 4, 5).cuda()
    expected = model(torch.from_numpy(EXPECTED).cuda())
    bank = bank or pinna.FilterBank(48_000, backend="cuda")

    def run(_=None):
        features = torch.from_dlpack(bank(torch.from_numpy(CROSS).cuda()))
        torch.testing.assert_close(model(features), expected, atol=1e-3, rtol=0)

    run()
    list(ThreadPoolExecutor(4).map(run, range(16)))
    bank.close()
    torch.testing.assert_close(model(torch.from_numpy(EXPECTED).cuda()), expected)


@pytest.mark.parametrize("order", ["before", "after"])
def test_it_works_before_and_after_a_model_is_loaded_and_from_other_threads(order):
    assert output_of(python(__file__, order)) == "done\n"


@pytest.mark.parametrize("lend", [lambda array: array, OnlyInterface], ids=["DLPack", "interface"])
def test_it_waits_for_the_stream_that_writes_its_input(lend):
    bank, ready = pinna.FilterBank(48_000, backend="cuda"), torch.from_numpy(CROSS).cuda()
    for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
        cross, out = torch.zeros_like(ready), torch.zeros(EXPECTED.shape, device="cuda")
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            torch.cuda._sleep(CYCLES)
            cross.copy_(ready)
            out.fill_(7)
            bank(lend(cross), out=lend(out))
        torch.cuda.synchronize()
        check(out)


def test_its_result_outlives_the_kernels_that_are_queued_to_read_it():
    bank, cross = pinna.FilterBank(48_000, backend="cuda"), torch.from_numpy(CROSS).cuda()
    others = torch.zeros_like(cross)
    with torch.cuda.stream(torch.cuda.Stream()):
        features = torch.from_dlpack(bank(cross))
        torch.cuda._sleep(CYCLES)
        copy = features.clone()
    del features
    bank(others)
    torch.cuda.synchronize()
    check(copy)


def test_cupy_takes_it_by_either_protocol_without_a_copy():
    with cupy.cuda.Stream(non_blocking=True):
        features = pinna.FilterBank(48_000, backend="cuda")(cupy.asarray(CROSS))
    for taken in (cupy.from_dlpack(features), cupy.asarray(features)):
        assert taken.data.ptr == features.__cuda_array_interface__["data"][0]
        check(taken)


def test_memory_from_a_pool_is_taken_and_that_of_the_host_is_refused():
    bank = pinna.FilterBank(48_000, backend="cuda")
    with cupy.cuda.using_allocator(cupy.cuda.malloc_async):
        check(bank(cupy.asarray(CROSS)))
    on_host = OnlyInterface(torch.from_numpy(CROSS).cuda())
    on_host.__cuda_array_interface__ = CROSS.__array_interface__
    with pytest.raises(pinna.InputError, match="not in the first GPU's memory"):
        bank(on_host)


def test_dropped_results_give_their_memory_back():
    bank, cross = pinna.FilterBank(48_000, backend="cuda"), torch.from_numpy(CROSS).cuda()
    addresses = {torch.from_dlpack(bank(cross)).data_ptr() for _ in range(200)}
    assert len(addresses) < 20


if __name__ == "__main__":
    beside_a_model(bank_is_first=sys.argv[1] == "before")
    print("done")
