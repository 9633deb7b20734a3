"""The safetensors file that pinna loads."""

import json
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from .network import Network
from .settings import FORMAT, SHAPES, Layer, metadata


def stored_name(parameter: str) -> str:
    """The file counts the entry layer, which is stored once per shape of array, as trunk 0."""
    part, index, kind = parameter.split(".")
    if part == "entries":
        return f"trunk.0.{SHAPES[int(index)]}.{kind}"
    return f"{part}.{int(index) + (part == 'trunk')}.{kind}"


def save(network: Network, path: Path, name: str, extra: dict[str, Tensor] | None = None) -> None:
    tensors = {stored_name(key): value.cpu() for key, value in network.state_dict().items()}
    save_file(tensors | (extra or {}), path, metadata(name, *network.layers))


def load(path: Path) -> Network:
    with safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["pinna"])
    if header["format"] != FORMAT:
        raise SystemExit(f"{path} has format {header['format']}; the recipe reads only {FORMAT}")
    gate, trunk = (tuple(Layer(**layer) for layer in header[part]) for part in ("gate", "trunk"))
    network, tensors = Network(gate, trunk), load_file(path)
    network.load_state_dict({key: tensors[stored_name(key)] for key in network.state_dict()})
    return network
