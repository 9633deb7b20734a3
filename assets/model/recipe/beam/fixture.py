"""Store an input and PyTorch's answer to it, which both engines are tested against:
python -m recipe.beam.fixture beam.safetensors ../../tests/data/beam-parity.safetensors

Frame k covers the samples from 256 (k + 1) − 1024 up to 256 (k + 1), with zeros before the start
and after the end. Everything starts cold in frame 0. The file holds:

audio     int16 (sample, mic), where 32768 is full scale
mics_m    (mic, 3), from the array's centre
toward    (direction, 3), unit vectors to the target and to two other sources
output    (sample,), the target's beam, aligned with `audio`; sample n is complete after frame
          n // 256 + 3
activity  (frame, direction), the probability for each direction, given the other two
"""

import argparse
import math
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor

from ..geometry import unit_vectors
from ..settings import RATE_HZ, SPEED_OF_SOUND_M_S
from . import weights
from .network import listen
from .settings import FRAME_STEP

LENGTH = 40 * FRAME_STEP
# The array has no symmetry, which would hide a mirrored axis.
MICS_M = [[0.05, 0.03, 0.01], [0.02, -0.04, -0.02], [-0.04, 0.05, -0.01], [-0.03, -0.04, 0.02]]


def three_sources(mics_m: Tensor, toward: Tensor) -> Tensor:
    """16-bit audio (mic, sample) of two buzzes and a noise that swell, with a silent gap."""
    time_s = torch.arange(LENGTH) / RATE_HZ
    buzzes = 4 * ((time_s * torch.tensor([[140.0], [215.0]])).frac() - 0.5)
    swell = (time_s * torch.tensor([[13.0], [19.0], [31.0]])).sin().clamp(min=0)
    dry = torch.fft.rfft(torch.cat([buzzes, 0.5 * torch.randn(1, LENGTH)]) * swell)
    lead_s = mics_m @ toward.T / SPEED_OF_SOUND_M_S
    shift = torch.exp(1j * math.tau * torch.fft.rfftfreq(LENGTH, 1 / RATE_HZ) * lead_s[..., None])
    audio: Tensor = torch.fft.irfft((dry * shift).sum(1)) + 0.05 * torch.randn(len(mics_m), LENGTH)
    audio *= torch.tensor([[1.0], [1.1], [0.85], [0.95]])
    audio[:, 5600:7000] = 0
    return (3000 * audio).round().short()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    network = weights.load(args.model)
    torch.manual_seed(0)
    mics_m = torch.tensor(MICS_M)
    toward = unit_vectors(torch.tensor([0.7, 2.6, 4.5]), torch.tensor([0.2, 0.5, 0.1]))
    audio = three_sources(mics_m, toward)
    answers = [listen(network, audio / 32768, mics_m, toward.roll(-first, 0)) for first in range(3)]
    tensors = {
        "audio": audio.T.contiguous(),
        "mics_m": mics_m,
        "toward": toward,
        "output": answers[0][0].contiguous(),
        "activity": torch.stack([activity for _, activity in answers], 1),
    }
    save_file(tensors, args.out)


if __name__ == "__main__":
    main()
