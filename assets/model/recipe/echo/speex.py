"""Compare the linear stage with Speex's: python -m recipe.echo.speex PINNA FILE MICS

FILE is a recording at 16 kHz, with MICS microphones and after them one or two references. It needs
Debian's libspeexdsp1. The figures are how much quieter each canceller makes the microphones' mean
above 200 Hz: in all, and as a mean over each 0.1 s. A talker stays, and so lowers both.
"""

import argparse
import ctypes
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import butter, sosfilt

from ..debian import Audio
from ..settings import RATE_HZ
from .run import LINEAR, listen

# Speex gets the block and the tail that pinna has.
BLOCK, TAIL = 256, 4096
SET_SAMPLING_RATE = 24
PAIR_M = np.array([[-0.03, 0, 0], [0.03, 0, 0]])


def speex(heard: Audio, references: Audio) -> Audio:
    """Returns the mean of the cancelled microphones."""
    library = ctypes.CDLL("libspeexdsp.so.1")
    library.speex_echo_state_init_mc.restype = ctypes.c_void_p
    made = library.speex_echo_state_init_mc(BLOCK, TAIL, len(heard), len(references))
    state = ctypes.c_void_p(made)
    library.speex_echo_ctl(state, SET_SAMPLING_RATE, ctypes.byref(ctypes.c_int(RATE_HZ)))
    mics, played = ((32767 * each.T).astype(np.int16, order="C") for each in (heard, references))
    out = np.zeros_like(mics)
    for start in range(0, len(mics) - BLOCK + 1, BLOCK):
        library.speex_echo_cancellation(
            state, *(each[start:].ctypes for each in (mics, played, out))
        )
    library.speex_echo_state_destroy(state)
    return np.asarray(out.mean(1) / 32767)


def powers(audio: Audio) -> Audio:
    """Speex has a high-pass filter of its own, so the bass is left out."""
    treble = sosfilt(butter(4, 200, "high", fs=RATE_HZ, output="sos"), audio)
    length = RATE_HZ // 10
    return np.asarray(treble[: len(treble) // length * length].reshape(-1, length).var(1) + 1e-10)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("program")
    parser.add_argument("file", type=Path)
    parser.add_argument("mics", type=int, choices=(1, 2))
    args = parser.parse_args()
    audio, rate_hz = soundfile.read(args.file)
    if rate_hz != RATE_HZ:
        parser.error(f"{args.file} is at {rate_hz} Hz; resample it to {RATE_HZ}")
    heard, played = np.split(audio.T, [args.mics])
    # pinna needs two microphones, so a single one is given twice.
    pair = heard[[0, -1]]
    outputs = {
        "Speex": [speex(heard, on * played) for on in (0, 1)],
        "pinna": [listen(args.program, PAIR_M, pair, on * played, LINEAR)[0] for on in (0, 1)],
    }
    for name, (off, on) in outputs.items():
        before, after = powers(off), powers(on)
        in_all, mean = np.log10(before.sum() / after.sum()), np.log10(before / after).mean()
        print(f"{name}: {10 * in_all:.2f} dB in all, {10 * mean:.2f} dB in the mean")


if __name__ == "__main__":
    main()
