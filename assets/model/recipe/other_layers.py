"""Store a model with random weights and unusual layers, with its answers to the fixture's audio:
python -m recipe.other_layers ../../tests/data/{parity,other-layers}.safetensors"""

import argparse
from pathlib import Path

import torch
from safetensors.torch import load_file

from . import weights
from .fixture import answers
from .network import Network
from .settings import HEADS, OUTPUTS, SHAPES, Layer

GATE = (Layer("plain", 8, 5, 2), Layer("plain", 24), Layer("head", 2 * HEADS, 3))
TRUNK = (
    Layer("plain", 8),
    Layer("residual", 8, 9, 4),
    Layer("plain", 40, 3, 32),
    Layer("memory", 80),
    Layer("plain", 16),
    Layer("memory", 32, 3, 2),
    Layer("head", OUTPUTS, 7),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fixture", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    torch.manual_seed(0)
    network, stored = Network(GATE, TRUNK), load_file(args.fixture)
    extra = {
        f"{name}.answers": answers(
            network, shape, stored[f"{name}.mics_m"], stored[f"{name}.audio"]
        )
        for shape, name in enumerate(SHAPES)
    }
    weights.save(network, args.out, "other layers", extra)


if __name__ == "__main__":
    main()
