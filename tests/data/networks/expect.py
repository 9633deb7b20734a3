"""Empties the exports' large tensors, and writes what onnxruntime gives once they are filled."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

import onnx

LARGE = 5000
SCENE = "../../../assets/demo/scene.flac"
SMALL = "--banks 20 --max-lag 15"
# Each has its flags, and what makes its input of a frame's (pairs, banks, lags).
CASES = {
    "keras-he": ("", lambda frame: frame.transpose(1, 2, 0)[None]),
    "keras-one-pair": (SMALL, lambda frame: frame[:1]),
    "keras-gru": (SMALL, lambda frame: frame[:1]),
    "torch-he": ("", lambda frame: frame[None]),
    "torch-mixed": (SMALL, lambda frame: frame[None]),
}


def filling(dims):
    """As `filled` in tests/pinna/network.rs."""
    mixed = np.arange(np.prod(dims), dtype=np.uint32) * np.uint32(0x9E3779B1)
    mixed = (mixed ^ mixed >> 15) * np.uint32(0x85EBCA6B)
    return (((mixed >> 16) - 32768.0) / 2**19).astype("<f4").tobytes()


def features(flags):
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        command = ["pinna", "features", SCENE, "--out", file.name, "--hop", "90000", *flags.split()]
        subprocess.run(command, check=True)
        return np.load(file.name)


expected = {}
for path in sorted(Path().glob("*.onnx")):
    model = onnx.load(path)
    large = [tensor for tensor in model.graph.initializer if np.prod(tensor.dims) > LARGE]
    for tensor in large:
        tensor.raw_data = b""
    # The exporter notes the paths of the machine that it ran on.
    for node in model.graph.node:
        node.ClearField("metadata_props")
        node.ClearField("doc_string")
    onnx.save(model, path)
    if path.stem in CASES:
        for tensor in large:
            tensor.raw_data = filling(tensor.dims)
        session, (flags, arrange) = (
            onnxruntime.InferenceSession(model.SerializeToString()),
            CASES[path.stem],
        )
        runs = [
            session.run(None, {session.get_inputs()[0].name: arrange(frame)})
            for frame in features(flags)
        ]
        expected[path.stem] = [
            np.concatenate(run, None).astype(float).round(7).tolist() for run in runs
        ]
Path("expected.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")
