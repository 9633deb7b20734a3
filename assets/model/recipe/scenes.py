"""Training scenes, rendered straight to the spectra that the microphones would give."""

import math
import random
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from .devices import Devices, random_devices
from .draw import chance, decibels, log_uniform, uniform
from .features import bin_frequencies_hz, spectra
from .geometry import Arrays, random_arrays, random_leans, random_mounts
from .noise import dropouts, noise_field, shared_clicks, shared_noise, through_hardware
from .paths import random_paths
from .pitched import motors, narrow_sounds
from .presence import LAST_FRAMES, held, prominence, standing
from .rooms import LEAD, RESPONSE, echoes, random_rooms
from .settings import FFT, FRAME_STEP, FRAMES_PER_HOP, LINE, RATE_HZ
from .sounds import Corpus, fill, random_sounds, random_turns, strokes, through_loudspeakers

HOPS = 125
FRAMES = HOPS * FRAMES_PER_HOP
LENGTH = FFT + (FRAMES - 1) * FRAME_STEP  # 6 s
SOURCES = 5  # Up to four are in the foreground, and the rest in the background, or silent.


@dataclass
class Scenes:
    arrays: Arrays
    spectra: Tensor  # (scene, mic, frame, bin)
    toward: Tensor  # (scene, hop, source, 3), unit vectors in the model's frame
    present: Tensor  # (scene, hop, source), from 0 to 1
    heard: Tensor  # the same, but for every source that sounds, however faintly
    is_speech: Tensor  # (scene, source)


@dataclass
class Cast:
    """What each (scene, source) is, and how loud it is at the array."""

    is_background: Tensor
    is_motor: Tensor  # of the device itself
    is_speech: Tensor
    is_narrow: Tensor
    level: Tensor
    is_stereo: Tensor  # (scene,): the first two sources are loudspeakers that play the same
    is_flying: Tensor  # (scene, 1): the motors are rotors, and the rest is on the ground below
    is_plain: Tensor  # (scene, 1): one or two sources in a quiet free field, in any direction


def random_cast(scenes: int) -> Cast:
    # With no room, a sound from straight ahead is hardest to tell from noise in the wiring.
    each, is_plain = (scenes, SOURCES), chance(0.05, scenes, 1)
    count = torch.tensor(random.choices(range(SOURCES), [8, 31, 26, 20, 15], k=scenes))[:, None]
    count = torch.where(is_plain, (count + 2) // 3, count)
    # A lone tone has twins in other directions, which it takes many examples to rule out.
    has_alarm = chance(0.06, scenes, 1) & ~is_plain
    count = torch.where(has_alarm, 1, count)
    has_motors = chance(0.11, scenes, 1) & ~is_plain & ~has_alarm
    is_background = torch.arange(SOURCES) >= torch.where(has_motors, (count + 1) // 2, count)
    is_flying = has_motors & chance(0.4, scenes, 1)
    is_motor = has_motors & is_background & (is_flying | chance(0.65, *each))
    # Monitors hear no talkers at all.
    is_monitor = ~has_motors & (torch.rand(scenes, 1) < torch.where(is_plain, 0.7, 0.14))
    is_speech = chance(0.83, *each) & ~is_monitor & ~is_background & ~has_alarm
    is_stereo = is_monitor & ~has_alarm & (count > 1) & chance(0.25, scenes, 1)
    narrow = torch.where(is_background | is_plain, 0.1, 0.42) + (has_alarm & ~is_background)
    is_narrow = ~is_speech & ~is_motor & ~is_stereo & (torch.rand(each) < narrow)

    uneven = torch.where(chance(0.2, scenes, 1), 2.0, 1.0)
    faint = ~is_plain * chance(0.55, scenes, 1) * chance(0.45, *each) * decibels(-32, -7, *each)
    level = torch.where(is_background, faint, decibels(-4, 4, *each) ** uneven)
    of_motors = decibels(-3, 14, scenes, 1) / is_motor.sum(1, keepdim=True).clamp(min=1).sqrt()
    level = torch.where(is_motor, of_motors, level)
    kinds = is_background, is_motor, is_speech, is_narrow
    return Cast(*kinds, level, is_stereo[:, 0], is_flying, is_plain)


def random_audio(corpus: Corpus, cast: Cast) -> Tensor:
    """(scene, source, sample). It starts one response early, so that a scene can open on a
    ringing room."""
    each, length = (len(cast.level), SOURCES), RESPONSE + LENGTH
    is_on = random_turns(*each, length) | cast.is_background[..., None]
    is_narrow, is_wide = ((cast.level > 0) & kind for kind in (cast.is_narrow, ~cast.is_narrow))
    is_stroke = is_wide & cast.is_plain & ~cast.is_speech & chance(0.6, *each)
    is_engine = is_wide & ~is_stroke & (cast.is_motor | ~cast.is_speech & chance(0.1, *each))
    is_usual, audio = is_wide & ~is_stroke & ~is_engine, torch.zeros(*each, length)
    fill(audio, is_usual, lambda *_: random_sounds(corpus, cast.is_speech[is_usual], length))
    fill(audio, is_engine, motors)
    fill(audio, is_stroke, strokes)
    audio *= is_on
    if cast.is_stereo.any():
        audio[cast.is_stereo, :2] = through_loudspeakers(audio[cast.is_stereo, 0], 2)
    fill(audio, is_narrow, lambda *_: narrow_sounds(is_on[is_narrow]))
    return audio


def random_bands(scenes: int) -> Tensor:
    """The bins (scene, bin) that are heard: all, those of a slow converter, or a chosen band."""
    each = (scenes, 1)
    is_chosen = chance(0.08, *each)
    # Half of the slow converters run at 8 kHz, and many chosen bands reach the top.
    slow_hz = torch.where(chance(0.08, *each), uniform(2000, 6000, *each).clamp(min=4000), RATE_HZ)
    chosen_hz = torch.where(chance(0.3, *each), 7600, log_uniform(500, 7600, *each))
    high_hz = torch.where(is_chosen, chosen_hz, slow_hz)
    low_hz = is_chosen * high_hz / 2 ** log_uniform(0.25, 4, *each)
    return (bin_frequencies_hz() >= low_hz) & (bin_frequencies_hz() < high_hz)


def heard_still(devices: Devices, offset_m: Tensor, direct_gain: Tensor) -> Tensor:
    """Impulse responses (scene, source, mic, sample) of the direct sound."""
    scenes = torch.arange(len(offset_m)).repeat_interleave(SOURCES)
    frequency_hz = torch.fft.rfftfreq(RESPONSE, 1 / RATE_HZ)
    response = devices.of(scenes).direct_response(offset_m.reshape(-1, 1, 3), frequency_hz)
    response *= torch.exp(-1j * math.tau * LEAD / RATE_HZ * frequency_hz)
    responses: Tensor = torch.fft.irfft(response[:, :, 0]).unflatten(0, (-1, SOURCES))
    return responses * direct_gain[..., None, None]


def add_walkers(
    sound: Tensor, direct: Tensor, devices: Devices, path_m: Tensor, walks: Tensor
) -> None:
    """A response for each frame lets a source move. It would not do for those that stand still,
    since the bins around a tone have the tone's phases, not those of their own frequencies."""
    scenes = walks.nonzero()[:, 0]
    response = devices.of(scenes).direct_response(path_m[walks], bin_frequencies_hz())
    heard = response.mul_(direct[walks][:, None])
    torch.view_as_real(sound).index_add_(0, scenes, torch.view_as_real(heard))


def random_noise(devices: Devices, shape: int, band: Tensor, is_plain: Tensor) -> Tensor:
    """Spectra (scene, mic, frame, bin), against a source of unit power in the band."""
    scenes, mics, _ = devices.mics_m.shape
    quiet = chance(0.08, scenes) | is_plain[:, 0] & chance(0.7, scenes)
    level = torch.where(quiet, decibels(-60, -25, scenes), decibels(-28, 8, scenes))
    level /= band.float().mean(1) ** 0.35
    # To a line, noise that all channels share is just a machine at its broadside.
    most_db = 3 if shape == LINE else 16
    often = 0.1 if shape == LINE else torch.where(is_plain[:, 0], 0.45, 0.18)
    shared = (torch.rand(scenes) < often) * decibels(-15, most_db, scenes)
    # Where all else is quiet, the wiring can be the loudest sound by far.
    shared *= torch.where(quiet & (shape != LINE), decibels(0, 35, scenes), 1)
    shared = torch.minimum(shared * level, torch.tensor(1.5))
    clicks = chance(0.08, scenes, 1, 1, 1) * shared_clicks(scenes, LENGTH)
    noise = noise_field(devices, LENGTH).add_(clicks) * level[:, None, None, None]
    return noise.addcmul_(shared_noise(scenes, mics, LENGTH), shared[:, None, None, None])


def random_scenes(corpus: Corpus, scenes: int) -> Scenes:
    """Up to four sources, and in many scenes faint or hidden ones in the background.

    A talker in the foreground is always to be found. Anything else is to be found only while it
    stands out, or else every distant fan would be a source for good.
    """
    each = (scenes, SOURCES)
    arrays = random_arrays(scenes)
    rooms, cast = random_rooms(scenes), random_cast(scenes)
    mounts, level = random_mounts(scenes, arrays.shape)
    mounts = mounts @ random_leans(scenes)
    devices, band = random_devices(arrays, mounts), random_bands(scenes)
    kinds = cast.is_motor, cast.is_flying, ~cast.is_speech & ~cast.is_background, cast.is_plain
    path_m = random_paths(arrays, mounts, level, rooms, *kinds, FRAMES)

    audio = random_audio(corpus, cast)
    dry = spectra(audio[..., RESPONSE - LEAD : -LEAD])
    powers = torch.view_as_real(dry).square().sum(-1) / (3 / 16 * FFT**2)
    power = (powers * band[:, None, None]).sum(-1)
    # Whoever chooses a band has a sound in it, so each source is raised to its level there.
    raised = (power.sum(-1) / (powers.sum((-1, -2)) + 1e-9) + 0.003).rsqrt()

    # The reflections of a walker stay where they were halfway, so the first ones are kept faint.
    still = (path_m == path_m[:, :, :1]).flatten(2).all(-1)
    is_hidden = cast.is_background & ~cast.is_motor & chance(0.6, *each)
    in_view = torch.where(is_hidden, uniform(0, 0.7, *each), 1)
    table = (level & chance(0.35, scenes))[:, None] & still & ~cast.is_background
    muffle, halfway_m = in_view * torch.where(still, 1, 0.5), path_m[:, :, FRAMES // 2]
    responses = echoes(rooms, devices.mics_m, halfway_m, muffle, table, devices.housings)
    outdoors = chance(0.11, scenes, 1) | cast.is_flying | cast.is_plain
    responses *= ~outdoors[..., None, None]
    is_far = outdoors & chance(0.5, scenes, 1) & ~cast.is_motor
    path_m = path_m * torch.where(is_far, 10, 1)[..., None, None]

    gain = cast.level * raised / (in_view**2 + responses.square().sum(-1).mean(-1) + 0.01).sqrt()
    responses += heard_still(devices, path_m[:, :, 0], in_view * still)
    transfer = torch.fft.rfft(responses, RESPONSE + LENGTH)
    wet = transfer.mul_(torch.fft.rfft(audio * gain[..., None])[:, :, None]).sum(1)
    sound = spectra(torch.fft.irfft(wet)[..., RESPONSE:] * dropouts(scenes, LENGTH)[:, None])
    direct = dry * ((gain * in_view)[..., None, None] * band[:, None, None])
    add_walkers(sound, direct, devices, path_m, ~still & (gain > 0))
    sound = (sound + random_noise(devices, arrays.shape, band, cast.is_plain)) * band[:, None, None]

    # Some scenes have digital silence, at the start or as a gap.
    gap_start = chance(0.5, scenes, 1) * uniform(0, FRAMES, scenes, 1)
    since_gap = torch.arange(FRAMES) - gap_start
    audible = (since_gap < 0) | (since_gap >= chance(0.06, scenes, 1) * uniform(5, 120, scenes, 1))

    sounding = (power * raised[..., None] ** 2 > 0.04) & (gain > 0)[..., None] & audible[:, None]
    stands = standing(direct, sound, band, sounding, cast.is_narrow)
    wanted = torch.where(cast.is_speech[..., None], 1, prominence(stands, cast.is_background))
    present, heard = held(sounding * wanted, cast.is_speech), held(sounding.float(), cast.is_speech)
    toward = F.normalize(path_m[:, :, LAST_FRAMES], dim=-1) @ mounts[:, None]
    sound = through_hardware(sound, devices.rough) * audible[:, None, :, None]
    return Scenes(arrays, sound, toward.transpose(1, 2), present, heard, cast.is_speech)
