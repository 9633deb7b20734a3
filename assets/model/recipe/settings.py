"""What the model hears and how it is built. The weights file carries all of it to the runtime."""

import json
from dataclasses import asdict, dataclass

FORMAT = 2
SPEED_OF_SOUND_M_S = 343.0

RATE_HZ = 16000
FFT = 512
FRAME_STEP = 256
FRAMES_PER_HOP = 3
BINS = FFT // 2 + 1

BANKS = 32
LOW_HZ, HIGH_HZ = 100.0, 7600.0
LAG_STEP = 1 / 8  # samples
EMPHASIS_FORGETTING = 0.87  # per frame: 0.11 s

AZIMUTHS = 72
SHAPES = ("line", "flat", "solid")
LINE, FLAT, SOLID = range(3)
# Elevations at which each shape of array is steered. A flat array senses the cosine of the
# elevation, so its rings crowd toward the zenith; a solid one has the whole sphere to cover.
_ONE_SIDE = (0.0, 19.0, 33.0, 46.0, 58.0, 70.0, 82.0)
RINGS_DEG = (_ONE_SIDE, _ONE_SIDE, (-70.0, -42.0, -18.0, 2.0, 22.0, 44.0, 70.0))
RINGS = len(_ONE_SIDE)

CUES = 14
BANKS_PER_GROUP = 4
HEADS = 4  # one linear vote and three sharpened ones
VOTES = RINGS * HEADS * BANKS // BANKS_PER_GROUP

# Azimuth means little near the poles, so each cap has outputs of its own beside the belt's. Of
# two sources at one azimuth of the belt, the upper has the last zone.
ZONES = 4
BELOW, BELT, ABOVE, STACKED = range(ZONES)
CAP_EDGE_DEG = 60.0
OUTPUTS = 3 * ZONES  # presence logit, elevation in radians, speech logit


@dataclass(frozen=True)
class Layer:
    """One convolution. `plain` replaces its input; the other roles rectify it first.

    `residual` adds to its input, `memory` adds a gated running mean, and `head` replaces it.
    """

    role: str
    outputs: int
    taps: int = 1
    dilation: int = 1


Layers = tuple[Layer, ...]

# Along the banks of one frame, zero-padded.
GATE = (
    Layer("plain", 32, 3),
    Layer("residual", 32, 3),
    Layer("residual", 32, 3, 4),
    Layer("head", 2 * HEADS),
)
# Around the azimuths of one hop, circular. The first layer has weights for each shape of array.
# The width fills whole vectors on both engines, and the taps reach every azimuth of the circle.
WIDTH = 64
TRUNK = (
    Layer("plain", WIDTH),
    Layer("memory", 2 * WIDTH),
    Layer("residual", WIDTH, 5, 1),
    Layer("residual", WIDTH, 3, 5),
    Layer("memory", 2 * WIDTH),
    Layer("residual", WIDTH, 5, 15),
    Layer("memory", 2 * WIDTH),
    Layer("residual", WIDTH, 3, 1),
    Layer("head", OUTPUTS),
)


def metadata(name: str, gate: Layers, trunk: Layers) -> dict[str, str]:
    """The header of the weights file."""
    header = {
        "format": FORMAT,
        "name": name,
        "features": {
            "rate_hz": RATE_HZ,
            "fft": FFT,
            "frame_step": FRAME_STEP,
            "frames_per_hop": FRAMES_PER_HOP,
            "banks": BANKS,
            "low_hz": LOW_HZ,
            "high_hz": HIGH_HZ,
            "lag_step": LAG_STEP,
            "emphasis_forgetting": EMPHASIS_FORGETTING,
            "azimuths": AZIMUTHS,
            "rings_deg": dict(zip(SHAPES, RINGS_DEG, strict=True)),
        },
        "gate": [asdict(layer) for layer in gate],
        "trunk": [asdict(layer) for layer in trunk],
    }
    return {"pinna": json.dumps(header)}
