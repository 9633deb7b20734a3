"""Arrays in each of their forms, and what a wrong argument is answered with."""

import subprocess

import numpy as np
import pytest
from scenes import ARRAY, PRESET, PROGRAM, gap_deg

import pinna

SQUARE = ARRAY.positions_m


def first_azimuth_deg(recording, array):
    return next(hop for hop in pinna.replay(recording, array) if hop.t > 2).sources[0].azimuth_deg


def test_an_array_is_a_preset_a_file_or_positions(conversation, tmp_path):
    (tmp_path / "own.toml").write_bytes(subprocess.check_output([PROGRAM, "arrays", PRESET]))
    arrays = [
        pinna.Array(tmp_path / "own.toml"),
        pinna.Array(SQUARE),
        pinna.Array(SQUARE[:, :2].tolist()),
        pinna.Array(SQUARE[::-1], mic_channels=np.arange(4)[::-1]),
    ]
    assert all(gap_deg(first_azimuth_deg(conversation, array), 40) < 3 for array in arrays)
    assert gap_deg(first_azimuth_deg(conversation, pinna.Array(PRESET, rotation_deg=90)), 130) < 3
    assert PRESET in pinna.Array.presets() and (ARRAY.channels, ARRAY.rate_hz) == (4, 16_000)


def closed():
    with pinna.Pipeline(ARRAY) as pipeline:
        return pipeline


def finished():
    pipeline = pinna.Pipeline(ARRAY)
    pipeline.finish()
    return pipeline


def process(samples):
    return pinna.Pipeline(ARRAY).process(samples)


def made_with(**options):
    return pinna.Pipeline(ARRAY, **options)


WRONG_VALUES = {
    "respeaker-4mic-hat": lambda: pinna.Array("respeaker-4mic-het"),
    r"shape \(3, 4\); give a row": lambda: pinna.Array(SQUARE.T),
    "give finite numbers": lambda: pinna.Array([[0, 0], [np.nan, 1]]),
    "2 mic_channels for 4": lambda: pinna.Array(SQUARE, mic_channels=[0, 1]),
    "channel is -1": lambda: pinna.Array(SQUARE, mic_channels=[0, 1, 2, -1]),
    "leave out mic_channels": lambda: pinna.Array(PRESET, mic_channels=[0]),
    "used twice": lambda: pinna.Array(SQUARE, reference_channels=[3]),
    "250 to 2000": lambda: pinna.Array(SQUARE, speed_of_sound_m_s=3),
    r"shape \(4, 900\); give \(samples, 4\)": lambda: process(np.zeros((4, 900))),
    r"reshape\(-1, 4\)": lambda: process(np.zeros(900)),
    "192": lambda: pinna.Pipeline(ARRAY, 1, 4),
    "channels": lambda: pinna.Pipeline(ARRAY, 16_000, 0),
    "the names are 'auto', 'cuda', 'cpu'": lambda: made_with(backend="gpu"),
    "threshold is NaN": lambda: made_with(threshold=np.nan),
    "a sector needs": lambda: made_with(ignore=[(0, 400)]),
    "cannot open": lambda: made_with(model="no such.safetensors"),
    "cannot point there": lambda: made_with().steer((0, 91)),
    "make a new pipeline": lambda: made_with().set_options(band_hz=(200, 4000)),
    "the yaw is inf": lambda: made_with().set_yaw(np.inf),
    "has been closed": lambda: closed().process(np.zeros((9, 4))),
    "reset it": lambda: finished().process(np.zeros((9, 4))),
    "check the path": lambda: pinna.replay("no such.wav", ARRAY),
    "name a file": lambda: pinna.replay([], ARRAY),
    "above 0": lambda: pinna.live(ARRAY, duration_s=-1),
    "no such card": lambda: pinna.live(ARRAY, "no such card"),
}
WRONG_TYPES = {
    "a preset's name, a path, or a row": lambda: pinna.Array(None),
    "give a pinna.Array": lambda: pinna.Pipeline(PRESET),
    "give rate_hz": lambda: pinna.Pipeline(pinna.Array(SQUARE)),
    "rate_hz is 16000.5; give a whole": lambda: pinna.Pipeline(ARRAY, 16_000.5),
    "complex128; give floats, int16 or int32": lambda: process(np.zeros((9, 4), complex)),
    "int64; give floats": lambda: process([[1, 2, 3, 4]]),
    "no option treshold": lambda: made_with(treshold=0.5),
    "threshold is 'high'; give a number": lambda: made_with(threshold="high"),
    r"list of \(azimuth, width\)": lambda: made_with(ignore=[90]),
    "an azimuth": lambda: made_with().steer(None),
    "give samples to a pinna.Pipeline": lambda: pinna.replay(np.zeros((9, 4)), ARRAY),
}


@pytest.mark.parametrize("message", WRONG_VALUES)
def test_a_wrong_value_is_an_input_error(message):
    with pytest.raises(pinna.InputError, match=message):
        WRONG_VALUES[message]()


@pytest.mark.parametrize("message", WRONG_TYPES)
def test_a_wrong_type_is_a_type_error(message):
    with pytest.raises(TypeError, match=message):
        WRONG_TYPES[message]()


def test_samples_that_are_not_finite_count_as_zero():
    hops = process(np.full((8000, 4), [np.nan, np.inf, -np.inf, np.nan]))
    assert hops and not any(hop.sources or hop.beam.any() for hop in hops)
