"""Exports the networks that come from PyTorch, through its present exporter and its old one."""

import itertools

import torch
from torch import nn
from torch.nn import functional


def he():
    layers = []
    for inputs, outputs in itertools.pairwise([6, 12, 24, 48, 96]):
        layers += [nn.Conv2d(inputs, outputs, 5, 2, 2), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(96 * 3 * 8, 360), nn.Sigmoid())


class Mixed(nn.Module):
    """Every other form that has a kernel, and two outputs."""

    def __init__(self):
        super().__init__()
        self.each_pair = nn.Conv2d(1, 5, (3, 11), padding=(1, 5))
        self.grouped = nn.Conv2d(30, 12, 3, dilation=2, padding=2, groups=3, bias=False)
        self.norm, self.gate = nn.BatchNorm2d(12), nn.Linear(12, 12)
        self.along_lags, self.lone = nn.Conv1d(24, 6, 4, stride=2), nn.Linear(720, 1)
        self.offsets, self.last = nn.Parameter(torch.randn(31)), nn.Linear(7, 3)

    def forward(self, features):
        image = self.each_pair((1 - features + self.offsets).reshape(-1, 1, 20, 31)).tanh()
        image = self.norm(functional.relu6(8 * self.grouped(image.reshape(-1, 30, 20, 31))))
        image = image * self.gate(image.mean((2, 3))).sigmoid()[..., None, None]
        image = functional.max_pool2d(image, (4, 2), ceil_mode=True)
        image = torch.cat([functional.avg_pool2d(image, 3, 1, 1), image.relu() / 3], 1)
        small = functional.avg_pool2d(image, (1, 3), ceil_mode=True)
        lags = self.last(self.along_lags(image.amax(2))).softmax(1)
        return lags, self.lone(small.view(small.size(0), -1))


class Steered(nn.Module):
    """SRP-PHAT for the ReSpeaker 4-Mic Array, every 10° from -180°, on half samples up to 4."""

    def __init__(self, has_classes):
        super().__init__()
        self.has_classes, self.steer = has_classes, nn.Linear(6 * 17, 36 + has_classes)
        mics_m = 0.0405 * torch.tensor([-1, 1j, 1, -1j])
        toward = torch.exp(1j * torch.deg2rad(torch.arange(-180, 180, 10)))
        first, second = torch.triu_indices(4, 4, 1)
        lags = ((mics_m[first] - mics_m[second]) * toward[:, None].conj()).real * 16_000 / 343
        shares = (1 - abs(2 * lags[..., None] - torch.arange(-8, 9))).clip(0).flatten(1)
        with torch.no_grad():
            self.steer.weight.zero_()[:36] = 5 * shares
            # The last class, or a sigmoid's midpoint, is a mean correlation of 0.85.
            self.steer.bias.zero_()[:36] = -25.5

    def forward(self, features):
        powers = self.steer(features.mean(2).flatten(1))
        return powers.softmax(1) if self.has_classes else powers.sigmoid()


def export(name, network, shape, **options):
    for norm in (layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)):
        for values in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
            values.data += 0.6 * torch.rand(len(values)) - 0.3
    example = (torch.zeros(1, *shape),)
    torch.onnx.export(network.eval(), example, f"torch-{name}.onnx", external_data=False, **options)


torch.manual_seed(0)
export("he", he(), (6, 40, 121))
export("mixed", Mixed(), (6, 20, 31), dynamo=False, input_names=["x"], dynamic_axes={"x": [0]})
export("map", Steered(False), (6, 10, 17))
export("classes", Steered(True), (6, 10, 17))
