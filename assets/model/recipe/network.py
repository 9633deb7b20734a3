"""The CNN: a gate that weighs each bank's vote, and a trunk that turns votes into sources."""

from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .settings import (
    AZIMUTHS,
    BANKS_PER_GROUP,
    CUES,
    FRAMES_PER_HOP,
    GATE,
    HEADS,
    SHAPES,
    TRUNK,
    VOTES,
    ZONES,
    Layer,
    Layers,
)

# Forgetting per hop. The slowest, 2 s, bounds how long a restarted engine takes to agree with
# one that ran all along; the fastest keeps `remember` inside float32's range.
SLOWEST_FADE, FASTEST_FADE = 0.024, 1.2


def vote(maps: Tensor, gate: Tensor) -> Tensor:
    """Pool maps (scene, frame, bank, direction) into (scene, hop, azimuth, vote).

    Head 0 votes with the map as it is. The others sharpen it around its peak, so that a bank
    which hears one talker clearly is not blurred by the rest.
    """
    scenes, frames, banks, _ = maps.shape
    hops, groups = frames // FRAMES_PER_HOP, banks // BANKS_PER_GROUP
    maps, gate = maps.float(), gate.float()[..., None]
    heads = []
    for head in range(HEADS):
        shaped = maps
        if head > 0:
            sharpness = (3 * (gate[..., HEADS + head, :] / 3).tanh() + 1.2 * (head - 1)).exp()
            shaped = (sharpness * (maps - 1)).exp()
        weighed = gate[..., head, :].sigmoid() * shaped
        pooled = weighed.view(scenes, hops, FRAMES_PER_HOP, groups, BANKS_PER_GROUP, -1)
        heads.append(pooled.sum((2, 4)) / FRAMES_PER_HOP)
    votes = torch.stack(heads, 2).flatten(2, 3).mT  # (scene, hop, direction, head × group)
    return votes.reshape(scenes, hops, AZIMUTHS, VOTES)


def remember(gated: Tensor) -> Tensor:
    """h[t] = k·h[t−1] + (1 − k)·value[t] along dimension 1, with k chosen anew at every hop."""
    value, gate = gated.float().chunk(2, -1)
    fade = SLOWEST_FADE + (FASTEST_FADE - SLOWEST_FADE) * gate.sigmoid()
    faded = fade.cumsum(1)
    faded = faded - faded[:, -1:].detach() / 2
    return (faded.exp() * -(-fade).expm1() * value).cumsum(1) * (-faded).exp()


class Convolution(nn.Module):
    """A layer over (scene, time, position, channel), with weights (output, tap × input)."""

    def __init__(self, layer: Layer, inputs: int, circular: bool) -> None:
        super().__init__()
        self.layer, self.circular = layer, circular
        fan_in = layer.taps * inputs
        scale = {"plain": 1.0, "residual": 0.5, "memory": 0.7, "head": 0.2}[layer.role]
        self.weight = nn.Parameter(torch.randn(layer.outputs, fan_in) * scale / fan_in**0.5)
        self.bias = nn.Parameter(torch.zeros(layer.outputs))
        if layer.role == "memory":  # start with a spread of time constants
            self.bias.data[inputs:] = torch.linspace(-4.5, 0, inputs)

    def forward(self, signal: Tensor) -> Tensor:
        role, taps, dilation = self.layer.role, self.layer.taps, self.layer.dilation
        wide = signal if role == "plain" else signal.relu()
        if taps == 1:
            out = F.linear(wide, self.weight, self.bias)
        else:
            reach = taps // 2 * dilation
            if self.circular:
                wide = torch.cat([wide[:, :, -reach:], wide, wide[:, :, :reach]], 2)
            kernel = self.weight.view(self.layer.outputs, 1, taps, -1).movedim(-1, 1)
            padding = (0, 0 if self.circular else reach)
            out = F.conv2d(wide.movedim(-1, 1), kernel, self.bias, 1, padding, (1, dilation))
            out = out.movedim(1, -1)
        if role == "memory":
            return signal + remember(out).to(signal.dtype)
        return signal + out if role == "residual" else out


def stack(layers: Layers, inputs: int, circular: bool) -> nn.Sequential:
    built = nn.Sequential()
    for layer in layers:
        built.append(Convolution(layer, inputs, circular))
        inputs = inputs if layer.role == "memory" else layer.outputs
    return built


class Network(nn.Module):
    def __init__(self, gate: Layers = GATE, trunk: Layers = TRUNK) -> None:
        super().__init__()
        self.layers = gate, trunk
        self.gate = stack(gate, CUES, circular=False)
        self.entries = nn.ModuleList(Convolution(trunk[0], VOTES, circular=True) for _ in SHAPES)
        self.trunk = stack(trunk[1:], trunk[0].outputs, circular=True)
        self.get_parameter(f"trunk.{len(trunk) - 2}.bias").data[:ZONES] = -4

    def forward(self, maps: Tensor, cues: Tensor, shape: Tensor) -> Tensor:
        """(scene, hop, azimuth, output); `shape` says which kind of array each scene has."""
        votes = vote(maps, self.gate(cues))
        chosen = (shape[:, None] == torch.arange(len(SHAPES), device=shape.device)).float()
        weight = torch.stack([cast(Tensor, entry.weight) for entry in self.entries])
        bias = torch.stack([cast(Tensor, entry.bias) for entry in self.entries])
        weight = (chosen[:, :, None, None] * weight).sum(1)
        bias = (chosen[:, :, None] * bias).sum(1, keepdim=True)
        entered = torch.baddbmm(bias, votes.flatten(1, 2), weight.mT)
        out: Tensor = self.trunk(entered.view(*votes.shape[:3], -1))
        return out.float()
