"""The three kinds of scene: talkers in a room, talkers around a housing, and meetings."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ..debian import Audio
from ..settings import RATE_HZ
from ..validation.render import are_apart, sounding_spans
from ..validation.score import Record
from ..validation.sets import BIPYRAMID, PRESETS
from ..validation.shoebox import Room, Talker, background
from ..validation.sounds import fan
from ..validation.sphere import Sphere
from .script import SPEAKERS, take_turns, voice_of

SCENE_LENGTH, MEETING_LENGTH = 8 * RATE_HZ, 28 * RATE_HZ
POSITION_ERROR_M = 0.0007


def on_sphere(radius_m: float, azimuths_deg: Audio, elevations_deg: Audio) -> Audio:
    azimuth, elevation = np.radians(azimuths_deg), np.radians(elevations_deg)
    level = np.cos(elevation)
    toward = [level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)]
    return radius_m * np.stack(toward, 1)


def ring(mics: int, radius_m: float) -> Audio:
    return on_sphere(radius_m, np.arange(mics) * 360.0 / mics, np.zeros(mics))


def head(mics: int, radius_m: float) -> Audio:
    """The microphones come in mirrored pairs: ears, forehead, back of the head and cheeks."""
    left_deg = np.array([[90.0, -5], [30, 40], [145, 30], [45, -30]])[: mics // 2]
    return on_sphere(radius_m, *np.concatenate([left_deg, left_deg * [-1, 1]]).T)


ARRAYS = {
    "ring4": PRESETS["respeaker-usb-v2"],
    "ring6": PRESETS["respeaker-6mic"],
    "ring8": ring(8, 0.06),
    "line": PRESETS["respeaker-4mic-linear"],
    "pair": ring(2, 0.04) * [1, 0, 0],
    "solid": BIPYRAMID,
}
MEETING_ARRAYS = ("ring4", "ring6", "ring8", "line")
HOUSINGS = (
    *(ring(4, 0.03), ring(6, 0.045), ring(4, 0.06), ring(8, 0.08)),
    *(head(4, 0.05), head(6, 0.07), head(4, 0.085), head(8, 0.09)),
)


@dataclass(frozen=True)
class Venue:
    rt60_s: float = 0.45
    snr_db: float = 22
    scale: float = 1  # This enlarges the room and the talkers' distances.
    has_fan: bool = False


VENUES = {
    "quiet": Venue(),
    "noisy": Venue(snr_db=4),
    "hall": Venue(rt60_s=0.95, snr_db=15, scale=1.5),
    "fan": Venue(has_fan=True),
}


@dataclass(frozen=True)
class Scene:
    mics_m: Audio  # These are the positions that the array file states.
    audio: Audio  # (mic, sample)
    sources: list[Record]
    dry: Audio | None = None  # This is the first talker's voice.


def gain(level_db: float) -> float:
    return float(10 ** (level_db / 20))


def seat(sounds: list[Audio], mics_m: Audio, scale: float, rng: Generator) -> list[Talker]:
    """Gives each sound a place of its own. A line hears no front or back, so they face one side."""
    on_a_line = not np.ptp(mics_m[:, 1:], axis=0).any()
    azimuth_deg = (15, 165) if on_a_line else (0, 360)
    while True:
        talkers = [
            Talker(
                sound, rng.uniform(*azimuth_deg), rng.uniform(0, 25), scale * rng.uniform(1, 2.4)
            )
            for sound in sounds
        ]
        if are_apart(talkers, on_a_line):
            return talkers


def room_around(talkers: list[Talker], rt60_s: float, scale: float, rng: Generator) -> Room:
    while True:
        size_m = scale * rng.uniform([5, 4.5, 2.5], [9, 7.5, 3.3])
        centre_m = np.append(size_m[:2] * rng.uniform(0.35, 0.65, 2), rng.uniform(0.7, 1.1))
        room = Room(size_m, centre_m, rt60_s)
        if all(map(room.holds, talkers)):
            return room


def excerpts(count: int, voices: list[Audio], rng: Generator) -> list[Audio]:
    chosen = [voices[index] for index in rng.permutation(len(voices))[:count]]
    parts = [voice[rng.integers(len(voice) - SCENE_LENGTH) :][:SCENE_LENGTH] for voice in chosen]
    return [part / part.std() for part in parts]


def direction(talker: Talker) -> Record:
    return {"azimuth_deg": talker.azimuth_deg, "elevation_deg": talker.elevation_deg}


def truth(talkers: list[Talker]) -> list[Record]:
    return [direction(talker) | {"active": sounding_spans(talker.audio)} for talker in talkers]


def room_scene(index: int, voices: list[Audio], rng: Generator) -> Scene:
    """One to three talkers speak at once. Each array meets each number of them."""
    lap, place = divmod(index, len(ARRAYS))
    mics_m = list(ARRAYS.values())[place]
    talkers = seat(excerpts((1, 2, 3, 2)[lap % 4], voices, rng), mics_m, 1, rng)
    room = room_around(talkers, rng.uniform(0.25, 0.7), 1, rng)
    true_m = mics_m + rng.normal(0, POSITION_ERROR_M, mics_m.shape)
    mix = background(true_m, SCENE_LENGTH, rng) * gain(-rng.uniform(3, 25))
    for talker in talkers:
        mix += room.hear(true_m, talker) * gain(rng.uniform(-2, 2))
    return Scene(mics_m, mix, truth(talkers), talkers[0].audio)


def housing_scene(index: int, voices: list[Audio], rng: Generator) -> Scene:
    """Two talkers speak at once, or one alone, and the array file says nothing of the sphere."""
    mics_m = HOUSINGS[index % len(HOUSINGS)]
    sphere = Sphere(mics_m)
    talkers = seat(excerpts(2 - index // len(HOUSINGS) % 2, voices, rng), mics_m, 1, rng)
    mix = sphere.background(SCENE_LENGTH, rng) * gain(-rng.uniform(15, 30))
    for talker in talkers:
        # A housing misleads the locator most about talkers who are far above or below it.
        talker.elevation_deg = rng.uniform(-40, 60)
        mix += sphere.hear(talker) * gain(rng.uniform(-2, 2))
    return Scene(mics_m, mix, truth(talkers), talkers[0].audio)


def meeting(venue: Venue, index: int, rng: Generator) -> Scene:
    """Three talkers take turns. Noise is set against the mean power of them all."""
    mics_m = ARRAYS[MEETING_ARRAYS[index % len(MEETING_ARRAYS)]]
    turns = take_turns(MEETING_LENGTH, rng)
    sounds = [voice_of(talker, turns, MEETING_LENGTH) for talker in range(len(SPEAKERS))]
    if venue.has_fan:
        # The fan's sound is shorter than a meeting, and loops without a click if it is mirrored.
        whir = fan(0, rng).audio
        sounds.append(np.resize(np.concatenate([whir, whir[::-1]]), MEETING_LENGTH))
    seated = seat(sounds, mics_m, venue.scale, rng)
    talkers, machines = seated[: len(SPEAKERS)], seated[len(SPEAKERS) :]
    room = room_around(seated, venue.rt60_s, venue.scale, rng)
    true_m = mics_m + rng.normal(0, POSITION_ERROR_M, mics_m.shape)

    mix = np.zeros((len(mics_m), MEETING_LENGTH))
    sources = []
    for number, talker in enumerate(talkers):
        mix += room.hear(true_m, talker) * talker.audio.std() * gain(rng.uniform(-2, 2))
        own = [turn for turn in turns if turn.talker == number]
        active = [[turn.start / RATE_HZ, turn.end / RATE_HZ] for turn in own]
        sources.append(direction(talker) | {"active": active, "text": [turn.text for turn in own]})
    mix /= mix.std()
    for machine in machines:
        mix += room.hear(true_m, machine)
    mix += background(true_m, MEETING_LENGTH, rng) * gain(-venue.snr_db)
    return Scene(mics_m, mix, sources)
