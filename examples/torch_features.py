"""Trains a small PyTorch network on pinna's features: python torch_features.py

It learns which of nine delays lies between two channels of noise. With a GPU, no spectrum and no
feature ever leaves it.
"""

from __future__ import annotations

import torch

import pinna

FFT, DELAYS = 512, 9
device = "cuda" if torch.cuda.is_available() else "cpu"
bank = pinna.FilterBank(16_000, fft=FFT, banks=20, max_lag=8)


def examples(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    delays = torch.randint(DELAYS, (count,), device=device)
    sound = torch.randn(count, FFT + DELAYS, device=device)
    late = sound.gather(1, torch.arange(FFT, device=device) + DELAYS - delays[:, None])
    heard = torch.stack([sound[:, DELAYS:], late]) + torch.randn(2, count, FFT, device=device)
    first, second = torch.fft.rfft(heard * torch.hann_window(FFT, device=device))
    return torch.from_dlpack(bank(first * second.conj())), delays


torch.manual_seed(0)
network = torch.nn.Sequential(
    torch.nn.Conv1d(bank.banks, 8, 3),
    torch.nn.ReLU(),
    torch.nn.Flatten(),
    torch.nn.Linear(8 * (bank.lags - 2), DELAYS),
).to(device)
optimizer = torch.optim.Adam(network.parameters(), 1e-2)
for _ in range(100):
    features, delays = examples(64)
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(network(features), delays).backward()
    optimizer.step()

features, delays = examples(1000)
print(f"{(network(features).argmax(1) == delays).float().mean():.0%} right on the {device}")
