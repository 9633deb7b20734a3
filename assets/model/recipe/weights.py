"""The safetensors file that pinna loads."""

from pathlib import Path

from safetensors.torch import load_file, save_file

from .network import Network
from .settings import SHAPES, metadata


def stored_name(parameter: str) -> str:
    """The file counts the entry layer, which is stored once per shape of array, as trunk 0."""
    part, index, kind = parameter.split(".")
    if part == "entries":
        return f"trunk.0.{SHAPES[int(index)]}.{kind}"
    return f"{part}.{int(index) + (part == 'trunk')}.{kind}"


def save(network: Network, path: Path, name: str) -> None:
    tensors = {stored_name(key): value.cpu() for key, value in network.state_dict().items()}
    save_file(tensors, path, metadata(name))


def load(path: Path) -> Network:
    network, tensors = Network(), load_file(path)
    network.load_state_dict({key: tensors[stored_name(key)] for key in network.state_dict()})
    return network
