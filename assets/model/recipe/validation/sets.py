"""The kinds of scene on which models, thresholds and the tracker are chosen."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ..debian import Audio
from ..settings import RATE_HZ

Range = tuple[float, float]


def preset(path: Path) -> Audio:
    """The truth of a line is its angle from x, so one that lies along y is turned."""
    mics_m = np.array([mic["position_m"] for mic in tomllib.loads(path.read_text())["mic"]], float)
    return mics_m if np.ptp(mics_m[:, 0]) else mics_m[:, [1, 0, 2]]


def sphere(mics: int, radius_m: float) -> Audio:
    """Points on a golden spiral."""
    z, azimuth = (2 * np.arange(mics) + 1) / mics - 1, np.radians(137.5) * np.arange(mics)
    level = np.sqrt(1 - z**2)
    return radius_m * np.stack([level * np.cos(azimuth), level * np.sin(azimuth), z], 1)


def crown(mics: int, radius_m: float, latitude_deg: float, lean_deg: float) -> Audio:
    """A ring around the top of a ball, which leans forward."""
    azimuth, latitude = 2 * np.pi * np.arange(mics) / mics, np.radians(latitude_deg)
    ring = np.stack([np.cos(azimuth), np.sin(azimuth), np.full(mics, np.tan(latitude))], 1)
    lean = Rotation.from_euler("y", lean_deg, degrees=True)
    return np.asarray(lean.apply(radius_m * np.cos(latitude) * ring))


PRESET_FILES = sorted((Path(__file__).parents[3] / "arrays").glob("*.toml"))
PRESETS = {path.stem: preset(path) for path in PRESET_FILES}
TRIANGLE = np.array([[0.12, 0, 0], [-0.06, 0.1, 0], [-0.06, -0.1, 0]])
BIPYRAMID = np.array(
    [[0.05, 0, 0], [-0.03, 0.04, 0], [-0.03, -0.04, 0], [0, 0, 0.06], [0, 0, -0.04]]
)
ROUND = (
    *(PRESETS[name] for name in ("respeaker-usb-v2", "respeaker-4mic-hat", "matrix-voice")),
    PRESETS["minidsp-uma8"],
    TRIANGLE,
    BIPYRAMID,
)
USUAL = (*ROUND, PRESETS["kinect-v1"])
PAIRS = tuple(np.array([[-half, 0, 0], [half, 0, 0]]) for half in (0.01, 0.04, 0.1, 0.25))
WIDE = (
    sphere(8, 0.5) * [1, 1, 0.6],
    sphere(5, 0.5) * [1, 1, 0],
    np.linspace(-0.5, 0.5, 6)[:, None] * [1, 0, 0],
)
BALLS = (
    sphere(4, 0.042),
    sphere(8, 0.06),
    sphere(12, 0.09),
    0.07 * np.array([[1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0]]),
    0.09 * np.array([[np.cos(turn), np.sin(turn), 0] for turn in np.arange(6) * np.pi / 3]),
)
HEADS = (
    crown(3, 0.06, 20, 0),
    crown(4, 0.05, 40, 0),
    crown(4, 0.08, 30, 15),
    crown(5, 0.09, 50, 10),
    crown(6, 0.06, 15, 0),
    sphere(8, 0.07)[4:],
    sphere(12, 0.1)[6:],
)
TELLING_HEIGHT = (sphere(8, 0.1), sphere(16, 0.06), sphere(4, 0.12), PRESETS["minidsp-uma16-v2"])


@dataclass(frozen=True)
class Set:
    scenes: int
    arrays: tuple[Audio, ...] = USUAL
    counts: tuple[int, ...] = (1, 2)  # of sources, scene by scene
    sound: str = "speech"  # or "claps", "beeps", "tones", "whine", "hiss" or "machine"
    talkers: int = 0  # of the sources, so many speak whatever the sound of the others
    start_s: Range = (0.3, 3)
    size_m: Range = (5, 10)
    rt60_s: Range = (0.2, 0.7)
    snr_db: Range = (3, 25)
    azimuth_deg: Range = (0, 360)
    elevation_deg: Range = (0, 35)
    distance_m: Range = (0.9, 3)
    turn_s: Range = (4, 9)  # how long each source sounds
    speed_deg_s: Range = (0, 0)
    there_and_back_s: float = 0
    neighbours_deg: Range | None = None  # two talkers this far apart, who take turns
    rise_deg: Range | None = None  # two talkers at one azimuth, one so much above the other
    motors_db: Range | None = None  # the device's own, against a talker
    shared_db: Range | None = None  # noise in the wiring, against the room's
    fan_db: Range | None = None  # a machine that runs throughout, against a talker
    strays: int = 0  # brief, faint sounds that nobody would label
    rate_hz: int = RATE_HZ
    is_housed: bool = False  # on a rigid sphere
    misstated: float = 0  # by what part of its size the array's file is off
    is_rough: bool = False  # with unlike walls, and microphones millimetres off their places


CLEAR: Range = (10, 25)
MIXED = (1, 2, 2, 3, 1, 4)
# A line hears two walkers meet wherever they mirror each other, so they have round arrays.
SETS = {
    "usual": Set(42, counts=MIXED),
    "hard": Set(42, counts=MIXED, rt60_s=(0.7, 1.2), snr_db=(-7, 4)),
    "empty": Set(14, counts=(0,)),
    "fan": Set(35, counts=(1, 1, 2, 0, 1), turn_s=(1.5, 6), snr_db=CLEAR, fan_db=(-22, -2)),
    "hall": Set(
        28, counts=(1,), size_m=(14, 26), rt60_s=(1, 2), distance_m=(2, 9), turn_s=(1.2, 3.5),
        elevation_deg=(0, 12), snr_db=CLEAR, fan_db=(-30, -12),
    ),
    "strays": Set(42, counts=(1, 1, 2), turn_s=(1.5, 5), snr_db=(15, 30), strays=3),
    "walking": Set(
        18, ROUND, (1,), rt60_s=(0.25, 0.5), snr_db=CLEAR, distance_m=(0.9, 2), speed_deg_s=(10, 45)
    ),
    "pacing": Set(
        18, ROUND, (1,), rt60_s=(0.25, 0.5), snr_db=CLEAR, distance_m=(0.9, 2),
        speed_deg_s=(15, 45), there_and_back_s=7,
    ),
    "turns": Set(24, ROUND, (2,), snr_db=CLEAR, neighbours_deg=(22, 40)),
    "crossing": Set(
        48, ROUND, (2,), rt60_s=(0.25, 0.5), snr_db=CLEAR, distance_m=(0.9, 2), speed_deg_s=(10, 25)
    ),
    **{name: Set(4, (mics_m,)) for name, mics_m in PRESETS.items()},
    "2 microphones": Set(12, PAIRS, (1, 1, 2)),
    "32 microphones": Set(4, (sphere(32, 0.042), sphere(32, 0.15) * [1, 1, 0]), (1, 2, 3)),
    "1 m across": Set(12, WIDE, distance_m=(2, 4), size_m=(7, 12)),
    "upright": Set(
        8, tuple(mics_m[:, [0, 2, 1]] for mics_m in ROUND[1:5]), (1, 1, 2),
        azimuth_deg=(35, 145), elevation_deg=(-20, 25),
    ),
    "overhead": Set(12, ROUND, (1,), elevation_deg=(72, 90), distance_m=(0.8, 1.5)),
    "below": Set(
        8, (BIPYRAMID, sphere(8, 0.06)), (1,), elevation_deg=(-90, -40), distance_m=(0.5, 1)
    ),
    "8 kHz": Set(14, counts=(1, 2, 1), rate_hz=8000),
    "claps": Set(14, counts=(1,), sound="claps"),
    "beeps": Set(14, counts=(1,), sound="beeps"),
    **{name: Set(21, counts=(1,), sound=name, snr_db=CLEAR) for name in ("tones", "whine", "hiss")},
    "machines": Set(42, counts=(1, 1, 2), sound="machine", start_s=(-3, 2), turn_s=(6, 12)),
    "talker and machine": Set(
        42, counts=(2,), sound="machine", talkers=1, start_s=(-2, 3), turn_s=(5, 10)
    ),
    "housed": Set(30, BALLS, MIXED, elevation_deg=(-15, 40), is_housed=True),
    "heads": Set(
        70, HEADS, (1, 2, 3, 2, 1), size_m=(5, 8), rt60_s=(0.16, 0.4), snr_db=(10, 35),
        elevation_deg=(-5, 25), distance_m=(0.8, 2), is_housed=True, misstated=0.1,
    ),
    "steep": Set(24, ROUND, (2, 3, 1, 2, 2), elevation_deg=(0, 70), distance_m=(0.8, 2)),
    "shared noise": Set(18, ROUND, (1, 0, 1, 2, 1), snr_db=(15, 30), shared_db=(-6, 10)),
    "stacked": Set(
        16, TELLING_HEIGHT, (2,), elevation_deg=(-5, 15), distance_m=(0.9, 1.8), snr_db=CLEAR,
        rise_deg=(35, 55),
    ),
    "stacked turns": Set(
        16, TELLING_HEIGHT, (2,), elevation_deg=(-5, 15), distance_m=(0.9, 1.8), snr_db=CLEAR,
        rise_deg=(35, 55), neighbours_deg=(0, 0),
    ),
    "motors": Set(18, ROUND, (1,), snr_db=CLEAR, motors_db=(3, 10)),
    "rough": Set(
        84, counts=(1, 2, 1, 3, 2), rt60_s=(0.3, 1), distance_m=(1, 4), turn_s=(1.5, 7),
        snr_db=(5, 30), fan_db=(-28, -10), strays=2, is_rough=True,
    ),
}  # fmt: skip
