"""Scenes by pyroomacoustics, which shares no code with the renderer that the model trains on."""

from dataclasses import dataclass

import numpy as np
import pyroomacoustics as pra
from scipy.signal import fftconvolve

from ..debian import Audio
from ..settings import RATE_HZ, SPEED_OF_SOUND_M_S

STRIDE_DEG = 2.0  # a walker is rendered at places this far apart, and faded between them
STILL_ORDER, WALKING_ORDER = 32, 14  # reflections
WALLS = ("east", "west", "north", "south", "ceiling", "floor")


@dataclass
class Talker:
    audio: Audio
    azimuth_deg: float  # at the start
    elevation_deg: float
    distance_m: float
    speed_deg_s: float = 0.0
    there_and_back_s: float = 0.0  # if it paces to and fro, which it does at up to that speed
    background_db: float | None = None  # against a talker, if it is not to be reported

    def turned_deg(self, time_s: float) -> float:
        if self.there_and_back_s:
            return self.speed_deg_s * time_s * float(np.sinc(2 * time_s / self.there_and_back_s))
        return self.speed_deg_s * time_s

    def offset_m(self, time_s: float) -> Audio:
        azimuth, elevation = np.radians(
            [self.azimuth_deg + self.turned_deg(time_s), self.elevation_deg]
        )
        level = np.cos(elevation)
        toward = [level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)]
        return self.distance_m * np.array(toward)


@dataclass
class Room:
    size_m: Audio
    centre_m: Audio  # of the array
    rt60_s: float
    # The absorption of each of the six walls, against their mean.
    unevenness: tuple[float, ...] = (1,) * 6

    def holds(self, talker: Talker) -> bool:
        times_s = np.linspace(0, len(talker.audio) / RATE_HZ, 50)
        places = np.array([self.centre_m + talker.offset_m(time_s) for time_s in times_s])
        return bool(((places > 0.25) & (places < self.size_m - 0.25)).all())

    def simulated(self, most_order: int) -> pra.ShoeBox:
        absorption, order = pra.inverse_sabine(self.rt60_s, self.size_m)
        walls = {
            wall: pra.Material(min(absorption * factor, 1.0))
            for wall, factor in zip(WALLS, self.unevenness, strict=True)
        }
        return pra.ShoeBox(self.size_m, RATE_HZ, materials=walls, max_order=min(order, most_order))

    def images(self, talker: Talker) -> tuple[Audio, Audio]:
        """The image sources as (image, xyz) from the array, and what the walls leave of each."""
        room = self.simulated(STILL_ORDER)
        room.add_microphone(self.centre_m)
        room.add_source(self.centre_m + talker.offset_m(0))
        room.image_source_model()
        return room.sources[0].images.T - self.centre_m, room.sources[0].damping[0]

    def hear(self, mics_m: Audio, talker: Talker) -> Audio:
        """The talker at each microphone, (mic, sample), at unit power."""
        length = len(talker.audio)
        places = 1 + int(abs(talker.speed_deg_s) * length / RATE_HZ / STRIDE_DEG)
        samples = np.linspace(0, length, places)
        room = self.simulated(STILL_ORDER if places == 1 else WALKING_ORDER)
        room.add_microphone_array((self.centre_m + mics_m).T)
        for sample in samples:
            room.add_source(self.centre_m + talker.offset_m(sample / RATE_HZ))
        room.compute_rir()
        heard = np.zeros((len(mics_m), length))
        for place, fade in enumerate(np.eye(places)):
            part = talker.audio * np.interp(np.arange(length), samples, fade)
            sounding = np.flatnonzero(part)
            for mic, responses in enumerate(room.rir if len(sounding) else []):
                first, last = sounding[0], sounding[-1]
                wet = fftconvolve(part[first : last + 1], responses[place])[: length - first]
                heard[mic, first : first + len(wet)] += wet
        return np.asarray(heard / heard.std())


def background(mics_m: Audio, length: int, rng: np.random.Generator) -> Audio:
    """Spherically diffuse noise that falls with frequency, and a little of the sensors' own."""
    frequency_hz = np.fft.rfftfreq(length, 1 / RATE_HZ)
    apart_m = np.linalg.norm(mics_m[:, None] - mics_m, axis=-1)
    coherence = np.sinc(2 * frequency_hz[:, None, None] * apart_m / SPEED_OF_SOUND_M_S)
    mixing = np.linalg.cholesky(coherence + 1e-6 * np.eye(len(mics_m)))
    white = np.fft.rfft(rng.normal(size=(len(mics_m), length)))
    tilt = (frequency_hz + 80) ** rng.uniform(-0.8, -0.3)
    noise = np.fft.irfft(np.einsum("kij,jk->ik", mixing, white) * tilt, length)
    noise = noise / noise.std() + rng.uniform(0.05, 0.25) * rng.normal(size=noise.shape)
    return np.asarray(noise / noise.std())
