"""Training scenes, rendered straight to the spectra that the microphones would give."""

import math
import random
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from .draw import chance, decibels, directions, log_uniform, ripple, uniform
from .features import bin_frequencies_hz, spectra
from .geometry import Arrays, random_arrays, random_mounts, unit_vectors
from .rooms import LEAD, RESPONSE, Rooms, echoes, random_rooms
from .settings import (
    FFT,
    FRAME_STEP,
    FRAMES_PER_HOP,
    RATE_HZ,
    SOLID,
    SPEED_OF_SOUND_M_S,
)
from .sounds import Corpus, random_sounds, random_turns

HOPS = 85
FRAMES = HOPS * FRAMES_PER_HOP
LENGTH = FFT + (FRAMES - 1) * FRAME_STEP  # 4.1 s
SOURCES = 4
NOISE_WAVES = 96
HOLD_FRAMES = 19  # a source counts as present through pauses of 0.3 s


@dataclass
class Scenes:
    arrays: Arrays
    spectra: Tensor  # (scene, mic, frame, bin)
    toward: Tensor  # (scene, hop, source, 3), unit vectors in the model's frame
    present: Tensor  # (scene, hop, source)
    is_speech: Tensor  # (scene, source)


def wavenumbers() -> Tensor:
    return math.tau * bin_frequencies_hz() / SPEED_OF_SOUND_M_S


def random_paths(arrays: Arrays, mounts: Tensor, level: Tensor, rooms: Rooms, slots: int) -> Tensor:
    """Where each source is in each frame, from the array: (scene, source, frame, 3)."""
    scenes = len(mounts)
    lowest = -1.0 if arrays.shape == SOLID else -0.2
    anywhere = uniform(lowest, 1, scenes, slots).asin()
    usual = torch.deg2rad(uniform(-8, 38, scenes, slots))
    elevation = torch.where(chance(0.62, scenes, slots), usual, anywhere)
    toward = unit_vectors(uniform(0, math.tau, scenes, slots), elevation)
    # A tilted array has its sources in front of it.
    front = mounts[:, None, :, 2]
    behind = (toward * front).sum(-1, keepdim=True).clamp(max=0) * ~level[:, None, None]
    toward = toward - 2 * behind * front

    distance_m = torch.minimum(log_uniform(0.6, 5, scenes, slots), 0.92 * rooms.reach_m(toward))
    distance_m = distance_m.clamp(min=0.15 + 1.5 * arrays.radius_m)
    walking = chance(0.3, scenes, 1) & chance(0.6, scenes, slots)
    speed = walking * torch.deg2rad(uniform(-55, 55, scenes, slots))
    time_s = (torch.arange(FRAMES) - FRAMES // 2) * FRAME_STEP / RATE_HZ
    azimuth = toward[..., 1].atan2(toward[..., 0])[..., None] + speed[..., None] * time_s
    return distance_m[..., None, None] * unit_vectors(azimuth, toward[..., 2:].clamp(-1, 1).asin())


def direct_sound(dry: Tensor, mics_m: Tensor, path_m: Tensor, rough: Tensor) -> Tensor:
    """Spectra (scene, source, mic, frame, bin). A delay per frame lets a source move."""
    distance_m = path_m.norm(dim=-1)[:, :, None]
    to_mic_m = (path_m[:, :, None] - mics_m[:, None, :, None]).norm(dim=-1)
    # The body of a real device bends each microphone's phase differently for each direction.
    treble = bin_frequencies_hz() / (RATE_HZ / 2)
    bent = ripple(treble, *to_mic_m.shape[:3], 1) * treble * 0.35 * rough[:, None, None, None, None]
    phase = torch.addcmul(bent, (distance_m - to_mic_m)[..., None], wavenumbers())
    return torch.polar((distance_m / to_mic_m)[..., None], phase).mul_(dry[:, :, None])


def noise_field(mics_m: Tensor) -> Tensor:
    """Noise from all around, stronger on one side in some scenes, plus the sensors' own."""
    scenes, mics, _ = mics_m.shape
    toward = directions(scenes, NOISE_WAVES)
    lopsided = chance(0.5, scenes, 1) * uniform(0, 2.5, scenes, 1)
    power = (lopsided * (toward * directions(scenes, 1)).sum(-1)).softmax(1)
    phase = (mics_m @ toward.mT)[..., None] * wavenumbers()
    steering = torch.polar(power.sqrt()[:, None, :, None], phase)
    diffuse = torch.einsum("smwk,wtk->smtk", steering, spectra(torch.randn(NOISE_WAVES, LENGTH)))

    octaves = torch.log2((bin_frequencies_hz() + 100) / 1000)
    shape_db = uniform(-6, 0, scenes, 1) * octaves
    shape_db += uniform(0, 4, scenes, 1) * ripple((octaves + 3.4) / 6.5, scenes)
    surge_db = chance(0.3, scenes, 1) * 4 * ripple(torch.arange(FRAMES) / FRAMES * 3, scenes)
    colour = F.normalize(10 ** (shape_db / 20), dim=1) * len(octaves) ** 0.5
    diffuse *= colour[:, None, None] * 10 ** (surge_db[:, None, :, None] / 20)

    crosstalk = chance(0.15, scenes, 1, 1) * uniform(0, 0.5, scenes, 1, 1)
    sensor = torch.randn(scenes, mics, LENGTH) + crosstalk * torch.randn(scenes, 1, LENGTH)
    share = torch.where(chance(0.9, scenes), decibels(-32, -5, scenes), decibels(-5, 25, scenes))
    share = share[:, None, None, None]
    return (diffuse + share * spectra(sensor)) / (1 + share**2).sqrt()


def through_hardware(sound: Tensor, rough: Tensor) -> Tensor:
    """Microphones that differ, and converters that run slower than the model."""
    scenes, mics, _, _ = sound.shape
    frequency_hz = bin_frequencies_hz()
    position = torch.log2(frequency_hz / 100 + 1) / 6.4
    mismatch = rough[:, None, None]
    gain = torch.exp((0.05 + 0.15 * mismatch) * ripple(position, scenes, mics))
    gain *= torch.exp(uniform(0, 0.4, scenes, 1, 1) * ripple(position, scenes, 1))
    top_hz = torch.where(chance(0.07, scenes, 1, 1), uniform(3500, 6000, scenes, 1, 1), RATE_HZ)
    response = torch.polar(
        gain * (frequency_hz < top_hz), 0.12 * mismatch * ripple(position, scenes, mics)
    )
    return sound * response[:, :, None]


def random_scenes(corpus: Corpus, scenes: int) -> Scenes:
    """Up to four sources, and at times a hidden one that is heard only through its echoes."""
    slots = SOURCES + 1
    hidden = torch.arange(slots) == SOURCES
    arrays, rooms = random_arrays(scenes), random_rooms(scenes)
    mounts, level = random_mounts(scenes, arrays.shape)
    path_m = random_paths(arrays, mounts, level, rooms, slots)

    # 0 is an ideal array; 1 is a poor one, whose housing also lengthens the paths around it.
    rough = chance(0.55, scenes) * torch.rand(scenes)
    stretch = 1 + (rough * uniform(-0.06, 0.14, scenes))[:, None, None]
    misplaced_m = (0.0004 + 0.025 * arrays.radius_m * rough)[:, None, None]
    mics_m = (arrays.mics_m * stretch + misplaced_m * torch.randn_like(arrays.mics_m)) @ mounts.mT

    # The audio starts one response early, so that a scene can open on a ringing room.
    is_speech = chance(0.78, scenes, slots) & ~hidden
    audio = random_sounds(corpus, is_speech, RESPONSE + LENGTH)
    audio *= random_turns(scenes, slots, RESPONSE + LENGTH) | hidden[:, None]
    dry = spectra(audio[..., RESPONSE - LEAD : -LEAD])

    # The echoes of a walker stay where they were halfway, so the first ones are kept faint.
    still = (path_m[:, :, 0] == path_m[:, :, -1]).all(-1)
    muffle = torch.where(hidden, uniform(0, 0.4, scenes, 1), torch.where(still, 1, 0.5))
    table = (level & chance(0.35, scenes))[:, None] & still & ~hidden
    responses = echoes(rooms, mics_m, path_m[:, :, FRAMES // 2], muffle, table)

    count = torch.tensor(random.choices(range(slots), [8, 28, 29, 22, 13], k=scenes))
    gain = decibels(-4, 4, scenes, slots) * (torch.arange(slots) < count[:, None])
    gain += hidden * chance(0.25, scenes, 1) * (rooms.rt60_s[:, None] > 0.3) * decibels(-25, -3, scenes, 1)
    gain /= (~hidden + responses.square().sum(-1).mean(-1) + 1e-3).sqrt()

    transfer = torch.fft.rfft(responses, RESPONSE + LENGTH)
    wet = transfer.mul_(torch.fft.rfft(audio * gain[..., None])[:, :, None]).sum(1)
    sound = spectra(torch.fft.irfft(wet)[..., RESPONSE:])
    heard = (dry * gain[..., None, None])[:, :SOURCES]
    sound += direct_sound(heard, mics_m, path_m[:, :SOURCES], rough).sum(1)
    quiet = chance(0.08, scenes)
    noise = torch.where(quiet, decibels(-60, -25, scenes), decibels(-27, 9, scenes))
    sound += noise_field(mics_m) * noise[:, None, None, None]

    # Digital silence, at the start or as a gap.
    gap_start = chance(0.5, scenes, 1) * uniform(0, FRAMES, scenes, 1)
    since_gap = torch.arange(FRAMES) - gap_start
    audible = (since_gap < 0) | (since_gap >= chance(0.06, scenes, 1) * uniform(5, 120, scenes, 1))
    sound = through_hardware(sound, rough) * audible[:, None, :, None]

    power = torch.view_as_real(dry).square().sum((-1, -2)) / (3 / 16 * FFT**2)
    sounding = (power > 0.04) & (gain > 0)[..., None] & audible[:, None]
    held = F.max_pool1d(F.pad(sounding.float(), (HOLD_FRAMES - 1, 0)), HOLD_FRAMES, 1)
    last = slice(FRAMES_PER_HOP - 1, None, FRAMES_PER_HOP)
    toward = F.normalize(path_m[:, :SOURCES, last], dim=-1) @ mounts[:, None]
    present = held[:, :SOURCES, last]
    return Scenes(arrays, sound, toward.transpose(1, 2), present.mT, is_speech[:, :SOURCES])
