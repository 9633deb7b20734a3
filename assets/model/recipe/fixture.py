"""Store an input and PyTorch's answer to it, which both engines are tested against:
python -m recipe.fixture pinna.safetensors ../../tests/data/parity.safetensors"""

import argparse
import math
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor

from . import weights
from .features import network_input, spectra
from .geometry import Arrays, unit_vectors
from .network import Network
from .settings import FFT, FRAME_STEP, FRAMES_PER_HOP, RATE_HZ, SHAPES, SPEED_OF_SOUND_M_S

LENGTH = FFT + (11 * FRAMES_PER_HOP - 1) * FRAME_STEP
# Already in the model's frame, and without symmetry, which would hide a mirrored axis.
MICS_M = (
    [[-0.08, 0, 0], [0.02, 0, 0], [0.06, 0, 0]],
    [[0.04, 0.01, 0], [-0.01, 0.05, 0], [-0.04, -0.02, 0], [0.01, -0.04, 0]],
    [[0.05, 0.03, 0.04], [0.02, -0.04, -0.03], [-0.04, 0.05, -0.03], [-0.03, -0.04, 0.02]],
)


def two_noises(mics_m: Tensor) -> Tensor:
    """16-bit audio (mic, sample): two sources that swell, sensor noise, and a silent gap."""
    toward = unit_vectors(torch.tensor([0.7, 2.6]), torch.tensor([0.2, 1.1]))
    lead_s = mics_m @ toward.T / SPEED_OF_SOUND_M_S
    swell = (torch.arange(LENGTH) / torch.tensor([[500.0], [830.0]])).sin().clamp(min=0)
    dry = torch.fft.rfft(torch.randn(2, LENGTH) * swell)
    shift = torch.exp(1j * math.tau * torch.fft.rfftfreq(LENGTH, 1 / RATE_HZ) * lead_s[..., None])
    audio: Tensor = torch.fft.irfft((dry * shift).sum(1)) + 0.2 * torch.randn(len(mics_m), LENGTH)
    audio[:, 4000:5400] = 0
    return (3000 * audio).round().short()


@torch.no_grad()
def answers(network: Network, shape: int, mics_m: Tensor, audio: Tensor) -> Tensor:
    """For 16-bit audio (sample, mic)."""
    heard = network_input(spectra(audio.T[None] / 32768), Arrays(shape, mics_m[None], 0.1))
    batch: Tensor = network(*heard, torch.tensor([shape]))
    return batch[0].contiguous()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    network = weights.load(args.model)
    torch.manual_seed(0)
    tensors = {}
    for shape, name in enumerate(SHAPES):
        mics_m = torch.tensor(MICS_M[shape])
        audio = two_noises(mics_m).T.contiguous()
        tensors[f"{name}.mics_m"], tensors[f"{name}.audio"] = mics_m, audio
        tensors[f"{name}.answers"] = answers(network, shape, mics_m, audio)
    save_file(tensors, args.out)


if __name__ == "__main__":
    main()
