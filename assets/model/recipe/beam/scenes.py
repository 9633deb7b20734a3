"""Training scenes: a target and up to three other sources, in a room or in a free field."""

import math
import random
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ..draw import chance, decibels, directions, log_uniform, ripple, uniform
from ..geometry import Arrays, random_arrays, random_mounts, solid, unit_vectors
from ..rooms import LEAD, RESPONSE, SAMPLES_PER_M, echoes, random_rooms
from ..settings import FLAT, LINE, RATE_HZ, SOLID
from ..sounds import Corpus, random_sounds, random_turns
from .beamformers import diffuse_covariance, mvdr, power, steering_vectors
from .features import matching_gains
from .frames import analyse, bin_frequencies_hz, windowed
from .settings import FRAME, FRAME_STEP

FRAMES = 384
LENGTH = FRAMES * FRAME_STEP  # 6.1 s
SOURCES = 4  # Up to this many directions emit sound, and the first is the target.
DIRECTIONS = 8
NEAREST_DEG = 20.0  # No other direction is closer to the target, as the array sees it.
NOISE_WAVES = 96
# Reflections belong to the target for 24 ms after the direct sound, and fade out over the last 8.
EARLY, EARLY_FADE = 384, 128
SOUNDING_POWER = 0.01  # A source is active from 20 dB below its mean power.
HOLD_FRAMES = 7  # It stays active through gaps of about 100 ms.


@dataclass
class Scenes:
    spectra: Tensor  # (scene, bin, mic, frame), of unit mean power
    mics_m: Tensor  # (scene, mic, 3), as the beam is told them
    toward: Tensor  # (scene, direction, 3), as the beam is told them
    possible: Tensor  # (scene, direction − 1): the other directions that the beam may be told
    wanted: Tensor  # (scene, frame, bin): the target's early sound through the superdirective beam
    active: Tensor  # (scene, frame)


def any_arrays(scenes: int) -> Arrays:
    """The locator's arrays have at most 16 microphones, so a few larger ones are added."""
    if random.random() > 0.015:
        return random_arrays(scenes)
    mics_m = solid(scenes, random.choice([24, 32])) * log_uniform(0.04, 0.2, scenes, 1, 1)
    shape = random.choice([FLAT, SOLID])
    mics_m[..., 2] *= shape == SOLID
    return Arrays(shape, mics_m - mics_m.mean(1, keepdim=True), 0.2)


def random_directions(scenes: int, shape: int) -> tuple[Tensor, Tensor, Tensor]:
    """The true directions, the reported ones, and which of them lie clear of the target."""
    each = (scenes, DIRECTIONS)
    azimuth = uniform(0, math.tau, *each)
    anywhere = uniform(-1 if shape == SOLID else -0.2, 1, *each).asin()
    elevation = torch.where(chance(0.85, *each), uniform(-0.1, 0.6, *each), anywhere)
    toward = unit_vectors(azimuth, elevation)
    error = chance(0.85, scenes, 1) * uniform(0, 0.07, scenes, 1)
    reported = unit_vectors(
        azimuth + error * torch.randn(each), elevation + 2.2 * error * torch.randn(each)
    )

    # A line senses only the angle from its axis, and a flat array does not tell its sides apart.
    sensed = toward.clone()
    if shape == LINE:
        sensed = unit_vectors(toward[..., 0].acos(), torch.zeros(each))
    elif shape == FLAT:
        sensed[..., 2].abs_()
    clear = (sensed * sensed[:, :1]).sum(-1) < math.cos(math.radians(NEAREST_DEG))
    clear[:, 0] = True
    return toward, reported, clear


def direct_responses(mics_m: Tensor, offset_m: Tensor, body: Tensor, rough: Tensor) -> Tensor:
    """Impulse responses (scene, source, mic, sample) of the direct sound.

    As far as `body` says, each microphone lies on a rigid sphere, whose delay and shadow follow
    the head model of Brown and Duda (1998). `rough` adds what no sphere explains.
    """
    frequency = torch.fft.rfftfreq(RESPONSE)  # in cycles per sample
    distance_m = offset_m.norm(dim=-1, keepdim=True)
    path_m = (offset_m[:, :, None] - mics_m[:, None]).norm(dim=-1)
    radius_m, body = mics_m.norm(dim=-1)[:, None], body[:, None, None]
    angle = (F.normalize(offset_m, dim=-1) @ F.normalize(mics_m, dim=-1).mT).clamp(-1, 1).acos()
    detour_m = body * radius_m * (angle - math.pi / 2 + angle.cos()) * (angle > math.pi / 2)
    arrival = LEAD + (path_m - distance_m + detour_m) * SAMPLES_PER_M

    treble_gain = 1 + body * (0.05 + 0.95 * (1.2 * angle).cos())
    corner = 1j * math.pi * frequency * (radius_m * SAMPLES_PER_M)[..., None]
    shadow = (1 + treble_gain[..., None] * corner) / (1 + corner)
    bends = ripple(3.4 * frequency, 2, *path_m.shape) * (2 * frequency) ** 0.7
    bends *= rough[:, None, None, None]
    gain = (distance_m / path_m)[..., None] * (0.4 * bends[0]).exp()
    phase = 0.6 * bends[1] - math.tau * frequency * arrival[..., None]
    responses: Tensor = torch.fft.irfft(shadow * torch.polar(gain, phase))
    return responses


def random_responses(arrays: Arrays, toward: Tensor) -> tuple[Tensor, Tensor]:
    """Responses (scene, source, mic, sample) of unit energy, and the array as a diffuse field
    finds it, which is larger than stated if it has a housing."""
    scenes, each = len(toward), toward.shape[:2]
    housed = chance(0.25 if arrays.radius_m <= 0.2 else 0.05, scenes)
    body = housed * chance(0.7, scenes) * uniform(0.4, 1.1, scenes)
    rough = torch.where(housed, 1, 0.5 * chance(0.4, scenes)) * torch.rand(scenes)
    stretch = 1 + housed * uniform(-0.08, 0.45, scenes) * torch.where(body > 0, 0.4, 1)
    misplaced_m = torch.where(chance(0.1, scenes), 0, 0.0005 + 0.05 * arrays.radius_m * rough)
    mics_m = arrays.mics_m * stretch[:, None, None]
    mics_m = mics_m + misplaced_m[:, None, None] * torch.randn_like(mics_m)
    effective_m = mics_m * (1 + 0.35 * body)[:, None, None]

    rooms = random_rooms(scenes)
    rooms.rt60_s = rooms.rt60_s.clamp(max=1.3) * uniform(0.45, 1, scenes)
    mounts, level = random_mounts(scenes, arrays.shape)
    distance_m = torch.minimum(
        log_uniform(0.7, 3.5, *each), 0.92 * rooms.reach_m(toward @ mounts.mT)
    )
    offset_m = toward * distance_m.clamp(min=0.2 + 2.5 * arrays.radius_m)[..., None]
    table = (level & chance(0.2, scenes))[:, None].expand(each)
    reflected = echoes(
        rooms, effective_m @ mounts.mT, offset_m @ mounts.mT, torch.ones(each), table
    )

    free_field = torch.rand(scenes) < torch.where(housed, 0.35, 0.08)
    offset_m = offset_m * torch.where(free_field & chance(0.5, scenes), 20, 1)[:, None, None]
    responses = direct_responses(mics_m, offset_m, body, rough)
    responses += reflected * ~free_field[:, None, None, None]
    return responses / responses.square().sum(-1).mean(-1).sqrt()[..., None, None], effective_m


def random_signals(corpus: Corpus, is_speech: Tensor) -> Tensor:
    """Audio (scene, source, sample) that starts one response before the recording does."""
    scenes, length = len(is_speech), RESPONSE + LENGTH
    each = (scenes, SOURCES, 1)
    tone = (torch.arange(length) * (math.tau / RATE_HZ) * log_uniform(100, 7000, *each)).sin()
    is_tone = ~is_speech[..., None] & chance(0.08, *each)
    audio = torch.where(is_tone, 2**0.5 * tone, random_sounds(corpus, is_speech, length))
    steady = torch.rand(each) < torch.where(is_speech, 0.25, 0.55)[..., None]
    return audio * (random_turns(scenes, SOURCES, length) | steady)


def noise_field(mics_m: Tensor) -> Tensor:
    """Spectra (scene, bin, mic, frame) of diffuse noise, lopsided in some scenes, and of hiss."""
    scenes, mics, _ = mics_m.shape
    toward = directions(scenes, NOISE_WAVES)
    lopsided = chance(0.4, scenes, 1) * uniform(0, 2.5, scenes, 1)
    strength = (lopsided * (toward * directions(scenes, 1)).sum(-1)).softmax(1).sqrt()
    waves = steering_vectors(mics_m, toward) * strength[:, None, None]
    diffuse = torch.einsum("sfmw,wtf->sfmt", waves, analyse(torch.randn(NOISE_WAVES, LENGTH)))

    octaves = torch.log2((bin_frequencies_hz() + 100) / 1000)
    shape_db = uniform(-6, 0, scenes, 1) * octaves
    shape_db += uniform(0, 3, scenes, 1) * ripple((octaves + 3.4) / 6.5, scenes)
    colour = F.normalize(10 ** (shape_db / 20), dim=1) * len(octaves) ** 0.5
    surge_db = chance(0.25, scenes, 1) * 4 * ripple(torch.linspace(0, 3, FRAMES), scenes)
    diffuse *= colour[:, :, None, None] * 10 ** (surge_db[:, None, None] / 20)

    each = (scenes, 1, 1, 1)
    share = torch.where(chance(0.88, *each), decibels(-30, -8, *each), decibels(-8, 25, *each))
    hiss = analyse(torch.randn(scenes, mics, LENGTH)).permute(0, 3, 1, 2)
    hiss *= decibels(-2, 2, scenes, 1, mics, 1) ** chance(0.5, *each)
    return (diffuse + share * hiss) / (1 + share**2).sqrt()


def hardware_response(scenes: int, mics: int) -> Tensor:
    """Gains (scene, bin, mic, frame) of microphones that differ, of slow converters, and of gaps
    of digital silence."""
    frequency_hz = bin_frequencies_hz()
    position, each = torch.log2(frequency_hz / 100 + 1) / 6.4, (scenes, 1, 1)
    differ = chance(0.88, *each)
    uneven = differ * chance(0.5, *each) * uniform(0, 0.1, *each)
    gain = differ * uniform(0, 0.15, *each) * torch.randn(scenes, mics, 1)
    gain = (gain + uneven * ripple(position, scenes, mics)).exp()
    top_hz = torch.where(chance(0.08, *each), uniform(2000, 6000, *each), RATE_HZ).clamp(min=3800)
    gain *= torch.where(frequency_hz < top_hz, 1, decibels(-110, -40, *each))
    response = torch.polar(gain, uneven * ripple(position, scenes, mics))

    since_gap = torch.arange(FRAMES) - chance(0.5, scenes, 1) * uniform(0, FRAMES, scenes, 1)
    audible = (since_gap < 0) | (since_gap >= chance(0.04, scenes, 1) * uniform(5, 120, scenes, 1))
    return response.mT[..., None] * audible[:, None, None]


def heard(responses: Tensor, audio: Tensor) -> Tensor:
    """Spectra (scene, bin, mic, frame) of the sum of all sources."""
    transfer = torch.fft.rfft(responses, audio.shape[-1])
    wet = torch.fft.irfft(transfer.mul_(torch.fft.rfft(audio)[:, :, None]).sum(1))
    return analyse(wet[..., RESPONSE:]).permute(0, 3, 1, 2)


def random_scenes(corpus: Corpus, at_most: int) -> Scenes:
    """Arrays of more than eight microphones get fewer scenes, which bounds the memory needed."""
    arrays = any_arrays(at_most)
    arrays.mics_m = arrays.mics_m[: math.ceil(8 * at_most / arrays.mics_m.shape[1])]
    scenes = len(arrays.mics_m)
    each = (scenes, SOURCES)
    toward, reported, clear = random_directions(scenes, arrays.shape)
    responses, effective_m = random_responses(arrays, toward[:, :SOURCES])

    count = torch.tensor(random.choices([1, 2, 3, 4], [24, 34, 27, 15], k=scenes))[:, None]
    emits = (torch.arange(SOURCES) < count) & clear[:, :SOURCES]
    emits[:, 0] = chance(0.86, scenes)
    is_speech = chance(0.76, *each)
    audio = random_signals(corpus, is_speech) * emits[..., None]
    gain = decibels(-3.5, 3.5, *each, 1) ** torch.where(chance(0.2, scenes, 1, 1), 2.5, 1)
    quiet = chance(0.14, scenes)
    noise = torch.where(quiet, decibels(-70, -28, scenes), decibels(-28, 3, scenes))
    spectra = heard(responses, gain * audio) + noise[:, None, None, None] * noise_field(effective_m)

    hardware = hardware_response(scenes, arrays.mics_m.shape[1])
    hardware *= matching_gains(spectra * hardware)
    spectra *= hardware
    scale = power(spectra).mean((1, 2, 3), keepdim=True).rsqrt()
    window = ((LEAD + EARLY - torch.arange(RESPONSE)) / EARLY_FADE).clamp(0, 1)
    early = heard(responses[:, :1] * window, (gain * audio)[:, :1]) * hardware * scale
    steering = steering_vectors(arrays.mics_m, reported[:, :1])
    wanted = mvdr(diffuse_covariance(arrays.mics_m), steering, early).output[:, :, 0].mT

    dry = audio[:, 0, RESPONSE - LEAD : -LEAD]
    sounding = windowed(dry).square().sum(-1) / (3 / 8 * FRAME) > SOUNDING_POWER
    sounding &= hardware[:, 0, 0] != 0
    active = F.max_pool1d(F.pad(sounding.float(), (HOLD_FRAMES - 1, 0)), HOLD_FRAMES, 1)

    # Some scenes also list directions from which nothing comes.
    listed = count + chance(0.4, scenes, 1) * log_uniform(1, 7, scenes, 1).long()
    possible = ((torch.arange(DIRECTIONS) < listed) & clear)[:, 1:]
    return Scenes(spectra * scale, arrays.mics_m, reported, possible, wanted, active)
