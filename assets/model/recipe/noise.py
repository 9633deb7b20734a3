"""What is in a recording besides its sources: noise, and the microphones' own faults."""

import math
import random

import torch
import torch.nn.functional as F
from torch import Tensor

from .devices import Devices
from .draw import chance, decibels, directions, log_uniform, ripple, uniform
from .features import bin_frequencies_hz, spectra, wavenumbers
from .pitched import cycles
from .settings import RATE_HZ

NOISE_WAVES = 96


def own_noise(scenes: int, mics: int, length: int) -> Tensor:
    """Hiss, and gusts of wind on each microphone."""
    frequency_hz = bin_frequencies_hz()
    hiss = spectra(torch.randn(scenes, mics, length))
    time = torch.linspace(0, 6, hiss.shape[2])
    gusts = (ripple(time, scenes, 1) + 0.6 * ripple(2 * time, scenes, mics)).exp()
    wind = chance(0.12, scenes, 1, 1) * decibels(10, 35, scenes, 1, 1) * gusts
    rumble = 1 / (1 + (frequency_hz / log_uniform(60, 400, scenes, 1, 1, 1)) ** 2)
    return hiss * (1 + wind[..., None] * rumble) * decibels(-2, 2, scenes, mics, 1, 1)


def shared_noise(scenes: int, mics: int, length: int) -> Tensor:
    """What the wiring adds to all channels at once: hiss, mains buzz, or a converter's whine."""
    each = (scenes, 1)
    mains_hz = torch.where(chance(0.5, *each), 50.0, 60.0)
    pitch_hz = torch.where(chance(0.5, *each), mains_hz, log_uniform(100, 6000, *each))
    phase = cycles(pitch_hz, torch.zeros(each), torch.ones(each), length)
    duty = torch.where(chance(0.5, *each), 0.5, log_uniform(0.01, 0.5, *each))
    buzz = ((phase < duty).float() - duty) / (duty * (1 - duty)).sqrt()
    buzz = torch.where(chance(0.3, *each), 2**0.5 * (math.tau * phase).sin(), buzz)
    of_buzz = torch.where(chance(0.45, *each), 0, uniform(0.7, 1.3, *each).clamp(max=1))
    audio = of_buzz * buzz + (1 - of_buzz**2).sqrt() * torch.randn(scenes, length)

    octaves = torch.log2((bin_frequencies_hz() + 100) / 2000)
    shape_db = uniform(-3, 1.5, *each) * octaves + 3 * ripple((octaves + 4.4) / 6.5, scenes)
    colour = 10 ** (chance(0.65, *each) * shape_db / 20)
    return spectra(audio[:, None]) * colour[:, None, None] * decibels(-2, 2, scenes, mics, 1, 1)


def shared_clicks(scenes: int, length: int) -> Tensor:
    """Spikes and steps from a converter or a supply, against a noise of unit power."""
    each = (scenes, 1)
    hits = torch.rand(scenes, length) < log_uniform(0.3, 25, *each) / RATE_HZ
    audio = hits * torch.randn(scenes, length) * decibels(20, 50, *each)
    fall = 1 / (1 + bin_frequencies_hz() / log_uniform(500, 20000, scenes, 1, 1, 1))
    return spectra(audio[:, None]) * fall


def dropouts(scenes: int, length: int) -> Tensor:
    """The samples (scene, sample) that are kept. A gap's edges click in all channels at once."""
    gaps = (scenes, 3, 1)
    since = torch.arange(length) - uniform(0, length, *gaps)
    lasts = chance(0.12, scenes, 1, 1) * log_uniform(0.002, 0.06, *gaps) * RATE_HZ
    return ((since < 0) | (since >= lasts)).all(1)


def noise_field(devices: Devices, length: int) -> Tensor:
    """Noise from all around, stronger on one side in some scenes, plus the sensors' own."""
    scenes, mics, _ = devices.mics_m.shape
    toward = directions(scenes, NOISE_WAVES)
    lopsided = chance(0.5, scenes, 1) * uniform(0, 2.5, scenes, 1)
    power = (lopsided * (toward * directions(scenes, 1)).sum(-1)).softmax(1)
    gain, lead_m = power.sqrt()[:, None, :, None], (devices.mics_m @ toward.mT)[..., None]
    if devices.housings:
        shade, detour_m = devices.housings.scatter(toward, wavenumbers())
        gain, lead_m = gain * shade.exp(), lead_m - detour_m
    steering = torch.polar(gain, lead_m * wavenumbers())
    diffuse = torch.einsum("smwk,wtk->smtk", steering, spectra(torch.randn(NOISE_WAVES, length)))

    octaves = torch.log2((bin_frequencies_hz() + 100) / 1000)
    shape_db = uniform(-6, 0, scenes, 1) * octaves
    shape_db += uniform(0, 4, scenes, 1) * ripple((octaves + 3.4) / 6.5, scenes)
    surge_db = chance(0.3, scenes, 1) * 4 * ripple(torch.linspace(0, 3, diffuse.shape[2]), scenes)
    colour = F.normalize(10 ** (shape_db / 20), dim=1) * len(octaves) ** 0.5
    diffuse *= colour[:, None, None] * 10 ** (surge_db[:, None, :, None] / 20)

    share = torch.where(chance(0.85, scenes), decibels(-32, -5, scenes), decibels(-5, 25, scenes))
    share = share[:, None, None, None]
    return (diffuse + share * own_noise(scenes, mics, length)) / (1 + share**2).sqrt()


def through_hardware(sound: Tensor, rough: Tensor) -> Tensor:
    """Microphones differ in gain and phase, and some channels hear the others."""
    scenes, mics, _, _ = sound.shape
    position = torch.log2(bin_frequencies_hz() / 100 + 1) / 6.4
    mismatch = rough[:, None, None]
    gain = torch.exp((0.05 + 0.15 * mismatch) * ripple(position, scenes, mics))
    gain *= torch.exp(uniform(0, 0.4, scenes, 1, 1) * ripple(position, scenes, 1))
    response = torch.polar(gain, 0.12 * mismatch * ripple(position, scenes, mics))
    sound = sound * response[:, :, None]
    # A common supply carries all channels' mean, and a multiplexer a little of the channel before.
    leak = chance(0.14, scenes, 1, 1, 1) * decibels(-26, -7, scenes, 1, 1, 1)
    leak *= torch.where(chance(0.7, scenes, 1, 1, 1), 1, -1)
    others = sound.mean(1, keepdim=True) if random.random() < 0.6 else sound.roll(1, 1)
    return sound.addcmul(others, leak)
