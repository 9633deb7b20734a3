"""The safetensors file that pinna loads."""

from pathlib import Path

from safetensors.torch import load_file, save_file
from torch import nn

from .network import Network
from .settings import metadata


def save(network: nn.Module, path: Path, name: str) -> None:
    tensors = {key: value.cpu() for key, value in network.state_dict().items()}
    save_file(tensors, path, metadata(name))


def load(path: Path) -> Network:
    network = Network()
    network.load_state_dict(load_file(path))
    return network
