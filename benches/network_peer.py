"""A network like He et al.'s, and its features, in PyTorch. network.rs runs this with a folder.

It leaves the network, one frame's spectra and their output there, and prints its microseconds for
that frame and then its memory.
"""

import itertools
import statistics
import sys
import time
from pathlib import Path

import torch
from gpu_peers import BANKS, BINS, FFT, LAGS, RATE_HZ, tables
from torch import Tensor, nn

folder = Path(sys.argv[1])
torch.manual_seed(0)
network = nn.Sequential()
for inputs, outputs in itertools.pairwise([6, 12, 24, 48, 96]):
    network.extend([nn.Conv2d(inputs, outputs, 5, 2, 2), nn.BatchNorm2d(outputs), nn.ReLU()])
network.extend([nn.Flatten(), nn.Linear(96 * 3 * 8, 360), nn.Sigmoid()]).eval().requires_grad_(
    False
)

weights, phasors = tables(torch.fft.rfftfreq(FFT, 1 / RATE_HZ, dtype=torch.float64))
waves = torch.stack([phasors.real, -phasors.imag], 1).flatten(0, 1).float().cuda()
doubled = weights.repeat_interleave(2, 1).float().cuda()
whole = (doubled.T[:, :, None] * waves[:, None]).flatten(1)
first, second = torch.triu_indices(4, 4, 1).cuda()
spectra, out = (
    torch.randn(4, BINS, dtype=torch.complex64).pin_memory(),
    torch.zeros(360).pin_memory(),
)
network.cuda()


def run(by_one_matrix: bool) -> None:
    """From and to the host's memory, as ours. It has two ways to make the features."""
    heard = spectra.cuda(non_blocking=True)
    phat: Tensor = torch.view_as_real((heard[first] * heard[second].conj()).sgn()).flatten(1)
    features = phat @ whole if by_one_matrix else (phat[:, None] * doubled) @ waves
    out.copy_(network(features.view(1, 6, BANKS, LAGS))[0], non_blocking=True)


def microseconds(by_one_matrix: bool) -> float:
    graph, times_s = torch.cuda.CUDAGraph(), []
    run(by_one_matrix)
    with torch.cuda.graph(graph):
        run(by_one_matrix)
    for _ in range(3000):
        began = time.perf_counter()
        graph.replay()
        torch.cuda.synchronize()
        times_s.append(time.perf_counter() - began)
    return statistics.median(times_s) * 1e6


torch.backends.cudnn.benchmark = True
print(min(map(microseconds, [False, True])))
free, total = torch.cuda.mem_get_info()
print((total - free) / 1e6, Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])

torch.backends.cudnn.allow_tf32 = False
run(by_one_matrix=False)
torch.cuda.synchronize()
spectra.numpy().tofile(folder / "spectra")
out.numpy().tofile(folder / "output")
example = (torch.zeros(1, 6, BANKS, LAGS),)
torch.onnx.export(network.cpu(), example, folder / "he.onnx", external_data=False, verbose=False)
