"""Trains a small CNN on `pinna features`: python train_network.py OUT.onnx FEATURES.npy...

A file's name begins with the azimuth of its one talker, as 120.npy or 120-far.npy do, or with
"quiet". The network gives a map with a value every 5° from 0°, for `--network-output map`.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

AZIMUTHS_DEG = torch.arange(0, 360, 5)
WIDTH_DEG, STEPS, BATCH = 10, 3000, 64


def target_of(path: Path) -> torch.Tensor:
    """A bump around the talker, so that neighbouring azimuths learn from each other."""
    label = path.stem.split("-")[0]
    if label == "quiet":
        return torch.zeros(len(AZIMUTHS_DEG))
    off_deg = (AZIMUTHS_DEG - float(label) + 180) % 360 - 180
    return torch.exp(-((off_deg / WIDTH_DEG) ** 2))


out, paths = sys.argv[1], [Path(name) for name in sys.argv[2:]]
recordings = [torch.from_numpy(np.load(path)) for path in paths]
features = torch.cat(recordings)  # (frames, pairs, banks, lags)
targets = torch.cat([target_of(path).expand(len(own), -1) for path, own in zip(paths, recordings)])

torch.manual_seed(0)
layers = nn.Sequential()
for inputs, outputs in [(features.shape[1], 24), (24, 48), (48, 96)]:
    layers.extend([nn.Conv2d(inputs, outputs, 5, 2, 2), nn.BatchNorm2d(outputs), nn.ReLU()])
layers.extend([nn.Flatten(), nn.Dropout(0.3)])
layers.append(nn.Linear(layers(features[:2]).shape[1], len(AZIMUTHS_DEG)))

optimizer = torch.optim.AdamW(layers.parameters())
schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, STEPS)
for step in range(1, STEPS + 1):
    chosen = torch.randint(len(features), (BATCH,))
    loss = nn.functional.binary_cross_entropy_with_logits(layers(features[chosen]), targets[chosen])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    schedule.step()
    if step % 500 == 0:
        print(f"step {step}: loss {loss:.4f}")

network = nn.Sequential(layers, nn.Sigmoid()).eval()
torch.onnx.export(network, (features[:1],), out, external_data=False)
