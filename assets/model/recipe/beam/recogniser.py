"""How a recogniser hears a sound: the states of Whisper's encoder (Radford et al., 2022).

The encoder stays as it was published. It only judges the beam's output during training.
"""

import math
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import Tensor

from ..settings import RATE_HZ

# These are the sizes of whisper-tiny and of its front end.
FRAME, FRAME_STEP, BANKS = 400, 160, 80
LAYERS, HEADS = 4, 6
PREFIX = "model.encoder."
# This much power is added to each bank, where the input's banks have about 1 on average.
# Without it, the faintest noise in a pause would count as much as a lost syllable.
MASKING_POWER = 1e-4


def mel_banks() -> Tensor:
    """Slaney's triangles (bin, bank) of unit area, spaced evenly up to 1 kHz and then in ratios."""
    per_mel = math.log(6.4) / 27
    mel = torch.linspace(0, 15 + math.log(RATE_HZ / 2000) / per_mel, BANKS + 2)
    edges_hz = torch.where(mel < 15, mel * 200 / 3, 1000 * ((mel - 15) * per_mel).exp())
    low, peak, high = edges_hz[:-2], edges_hz[1:-1], edges_hz[2:]
    bins_hz = torch.linspace(0, RATE_HZ / 2, FRAME // 2 + 1)[:, None]
    triangles = torch.minimum((bins_hz - low) / (peak - low), (high - bins_hz) / (high - peak))
    return triangles.relu() * 2 / (high - low)


class Recogniser:
    def __init__(self, path: Path, dtype: torch.dtype) -> None:
        """`path` is the `model.safetensors` of openai/whisper-tiny."""
        self.banks = mel_banks()
        with safe_open(path, "pt") as file:
            names = [name for name in list(file.keys()) if name.startswith(PREFIX)]
            self.weights = {
                name.removeprefix(PREFIX): file.get_tensor(name).to(self.banks.device, dtype)
                for name in names
            }

    def log_mel(self, audio: Tensor, level: Tensor) -> Tensor:
        """The result is (scene, frame, bank). `level` is the input's mean power in a bin."""
        frames = audio.unfold(-1, FRAME, FRAME_STEP) * torch.hann_window(FRAME)
        power = torch.view_as_real(torch.fft.rfft(frames)).square().sum(-1) @ self.banks
        # A bank gives a hundredth of the power of one of the beam's bins.
        return 0.5 + (100 * power / level[:, None, None] + MASKING_POWER).log10() / 4

    def states(self, log_mel: Tensor) -> Tensor:
        """The result is (scene, layer, 20 ms, channel), as each next layer receives it."""
        signal = log_mel.mT.to(self.weights["conv1.weight"].dtype)
        signal = F.gelu(F.conv1d(signal, *self.of("conv1"), padding=1))
        signal = F.gelu(F.conv1d(signal, *self.of("conv2"), stride=2, padding=1)).mT
        signal = signal + self.weights["embed_positions.weight"][: signal.shape[1]]
        states = []
        for index in range(LAYERS):
            layer = f"layers.{index}"
            heard = self.norm(signal, f"{layer}.self_attn_layer_norm")
            signal = signal + self.attend(heard, f"{layer}.self_attn")
            hidden = self.norm(signal, f"{layer}.final_layer_norm")
            hidden = F.gelu(F.linear(hidden, *self.of(f"{layer}.fc1")))
            signal = signal + F.linear(hidden, *self.of(f"{layer}.fc2"))
            states.append(heard)
        return torch.stack([*states[1:], self.norm(signal, "layer_norm")], 1)

    def attend(self, signal: Tensor, name: str) -> Tensor:
        query, key, value = (
            F.linear(signal, *self.of(f"{name}.{part}_proj"))
            .unflatten(-1, (HEADS, -1))
            .transpose(1, 2)
            for part in "qkv"
        )
        mixed = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        return F.linear(mixed, *self.of(f"{name}.out_proj"))

    def norm(self, signal: Tensor, name: str) -> Tensor:
        return F.layer_norm(signal, signal.shape[-1:], *self.of(name))

    def of(self, name: str) -> tuple[Tensor, Tensor | None]:
        """A layer's weight and bias. The attention's keys have no bias."""
        return self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias")
