"""The filter bank on the host, and its side of the protocols against the stand-in for a driver."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scenes import PROGRAM, ROOT, load, output_of, python

import pinna


def test_it_gives_the_tensor_of_pinna_features(conversation, tmp_path):
    subprocess.run([PROGRAM, "features", conversation, "--out", tmp_path / "f.npy"], check=True)
    samples, window = load(conversation).reshape(-1, 4).T / 32768, np.hanning(4097)[:-1]
    frames = [samples[:, first : first + 4096] for first in range(0, 160_000 - 4095, 2048)]
    spectra, (first, second) = np.fft.rfft(np.array(frames) * window), np.triu_indices(4, 1)
    features = pinna.FilterBank(16_000)(spectra[:, first] * spectra[:, second].conj())
    assert features.dtype == np.float32
    np.testing.assert_allclose(features, np.load(tmp_path / "f.npy"), atol=1e-5)


def test_own_weights_follow_the_formula_for_any_number_of_spectra():
    rng = np.random.default_rng(0)
    weights, cross = rng.random((3, 33)), rng.normal(size=(40_000, 33, 2)) @ [1, 1j]
    waves = np.exp(-2j * np.pi * np.outer(np.arange(33), np.arange(-4, 4.1, 0.5)) / 64)
    expected = ((cross / (abs(cross) + 0.1))[:, None] * weights @ waves).real
    with pinna.FilterBank(weights=weights, fft=64, max_lag=4, lag_step=0.5, eps=0.1) as bank:
        np.testing.assert_allclose(bank(cross), expected, atol=1e-4)
        assert bank(cross[0]).shape == (3, 17) and bank(cross[:0]).shape == (0, 3, 17)


def test_wrong_arguments_say_what_was_expected():
    bank = pinna.FilterBank(16_000, backend="cpu")
    with pytest.raises(pinna.InputError, match=r"\[2049, 6\]; its last axis must have the 2049"):
        bank(np.zeros((2049, 6), complex))
    with pytest.raises(TypeError, match="give complex spectra"):
        bank(np.zeros(2049))
    with pytest.raises(TypeError, match="both be arrays on the GPU"):
        bank(np.zeros(2049, complex), out=np.zeros((40, 121)))
    with pytest.raises(TypeError, match="either rate_hz"):
        pinna.FilterBank()
    with pytest.raises(pinna.InputError, match="33 or 64 finite weights"):
        pinna.FilterBank(weights=np.ones((2, 30)), fft=64, max_lag=4)


@pytest.mark.parametrize("case", ["protocols", "refusals", "foreign_memory"])
def test_against_a_stand_in_driver(case, tmp_path):
    library = tmp_path / "libcuda.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", ROOT / "tests/data/driver.c", "-o", library], check=True
    )
    environment = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path), "LENDS": "1"}
    script = Path(__file__).with_name("on_stand_in.py")
    assert output_of(python(script, case, env=environment)) == "done\n"
