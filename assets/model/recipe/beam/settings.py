"""What the learned beam hears and how its two networks are built."""

import json
from dataclasses import asdict

from ..settings import Layer

FORMAT = 1

FRAME = 1024
FRAME_STEP = 256
BINS = FRAME // 2  # The bin at half the rate is left out.
OFFSET_BINS = 2  # A constant offset leaks into this many bins, which are set to zero.

# The width of each band in bins. Bands are narrow where a voice's harmonics carry its power.
BAND_WIDTHS = (4,) + (1,) * 68 + (2,) * 36 + (4,) * 16 + (8,) * 12 + (16,) * 9 + (32,) * 2
ACTIVITY_BAND_WIDTHS = (8,) * 4 + (16,) * 4 + (32,) * 5 + (64, 80, 112)
# Neighbouring bands share a position of the network, each with its own inputs and outputs.
BANDS_PER_POSITION = 2

# Both of these are relative to a diffuse field of unit power at each microphone.
LOADING = 0.02  # The diagonal loading of the fixed beams stands for mismatch and sensor noise.
INTERFERER_POWER = 3.0  # The null-steering beam assumes this power from each other direction.

LEVEL_RATE = 0.01  # A frame has this weight in a slow mean, which gives 1.6 s.
MATCHED_BINS = 32  # Below 500 Hz a housing casts little shadow, so all microphones hear alike.
MATCHING_RATE = 0.001  # Gains that move faster than over 16 s would distort a clean voice.

# After training, this part of the null-steering beam is mixed in while the target is active.
LINEAR_SHARE = 0.15

BAND_FEATURES = 21
ACTIVITY_FEATURES = 8 * len(ACTIVITY_BAND_WIDTHS) + 1
CONTEXT = 4  # The activity network gives the activity, and further values for the beam network.
BAND_OUTPUTS = 8  # A band has a mask, one real coefficient and three complex ones.

# This stack runs along the positions of one frame, zero-padded.
BEAM = (
    Layer("plain", 32),
    Layer("memory", 64),
    Layer("residual", 32, 3, 1),
    Layer("memory", 64),
    Layer("residual", 32, 3, 3),
    Layer("memory", 64),
    Layer("residual", 32, 3, 9),
    Layer("memory", 64),
    Layer("residual", 32, 3, 2),
    Layer("residual", 32),
    Layer("head", BANDS_PER_POSITION * BAND_OUTPUTS),
)
# This stack sees one direction at a time.
ACTIVITY = (
    Layer("plain", 48),
    Layer("memory", 96),
    Layer("residual", 48),
    Layer("memory", 96),
    Layer("residual", 48),
    Layer("memory", 96),
    Layer("head", CONTEXT),
)


def metadata(name: str) -> dict[str, str]:
    """The header of the weights file."""
    header = {
        "format": FORMAT,
        "name": name,
        "beam": [asdict(layer) for layer in BEAM],
        "activity": [asdict(layer) for layer in ACTIVITY],
    }
    return {"pinna": json.dumps(header)}
