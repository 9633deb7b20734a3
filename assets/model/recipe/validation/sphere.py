"""Microphones on a rigid sphere, by the series for a scattered plane wave.

The series is derived in Rafaely, Fundamentals of Spherical Array Processing, section 2.6.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import fftconvolve
from scipy.special import eval_legendre, spherical_jn, spherical_yn

from ..debian import Audio
from ..settings import RATE_HZ, SPEED_OF_SOUND_M_S
from .shoebox import Room, Talker

TAPS = 512
DELAY = 64  # A wave reaches the centre after this many samples, so that responses are causal.
# The terms vanish beyond the order ka, which is 13 for a radius of 9 cm at 8 kHz.
ORDERS = np.arange(30)
ANGLES = 181  # of incidence, at which reflections are rendered


class Sphere:
    def __init__(self, mics_m: Audio) -> None:
        """The microphones, as (mic, xyz), all lie at the sphere's radius from the origin."""
        radius_m = np.linalg.norm(mics_m[0])
        self.normals = mics_m / radius_m
        # The series has a limit at 0 Hz but no value, so 1 Hz stands in for it.
        frequency_hz = np.maximum(np.fft.rfftfreq(TAPS, 1 / RATE_HZ), 1)
        ka = 2 * np.pi * frequency_hz[:, None] * radius_m / SPEED_OF_SOUND_M_S
        hankel_slope = spherical_jn(ORDERS, ka, True) - 1j * spherical_yn(ORDERS, ka, True)
        self.mode_strengths = 1j ** (ORDERS - 1) / (ka**2 * hankel_slope)  # (bin, order)

    def response(self, toward: Audio) -> NDArray[np.complex128]:
        """Returns (bin, mic) for a wave from this unit vector, against the free field's centre."""
        legendre = eval_legendre(ORDERS[:, None], self.normals @ toward)
        return np.asarray((2 * ORDERS + 1) * self.mode_strengths @ legendre)

    def hear(self, talker: Talker) -> Audio:
        """Returns the talker at each microphone, as (mic, sample), at unit power."""
        response = self.response(talker.offset_m(0) / talker.distance_m)
        impulses = np.roll(np.fft.irfft(response.T), DELAY, axis=1)
        heard = fftconvolve(talker.audio[None], impulses, axes=1)[:, : len(talker.audio)]
        return np.asarray(heard / heard.std())

    def hear_in(self, room: Room, talker: Talker) -> Audio:
        """The same in a room, for a talker who stands still. Each image is a plane wave."""
        images_m, strengths = room.images(talker)
        path_m = np.linalg.norm(images_m, axis=1)
        arrivals = np.rint(path_m / SPEED_OF_SOUND_M_S * RATE_HZ).astype(int)
        legendre = eval_legendre(ORDERS[:, None], np.cos(np.linspace(0, np.pi, ANGLES)))
        impulses = np.fft.irfft(((2 * ORDERS + 1) * self.mode_strengths @ legendre).T)
        heard = []
        for normal in self.normals:
            incidence = np.arccos(np.clip(images_m @ normal / path_m, -1, 1)) / np.pi
            waves = np.zeros((ANGLES, arrivals.max() + 1))
            np.add.at(
                waves, (np.rint(incidence * (ANGLES - 1)).astype(int), arrivals), strengths / path_m
            )
            response = fftconvolve(waves, np.roll(impulses, DELAY, axis=1), axes=1).sum(0)
            heard.append(fftconvolve(talker.audio, response)[: len(talker.audio)])
        return np.asarray(heard / np.std(heard))

    def background(self, length: int, rng: Generator) -> Audio:
        """Returns pink diffuse noise as the sphere shapes it, with some of the sensors' own."""
        legendre = eval_legendre(ORDERS[:, None, None], self.normals @ self.normals.T)
        covariance = np.tensordot((2 * ORDERS + 1) * np.abs(self.mode_strengths) ** 2, legendre, 1)
        mixing = np.linalg.cholesky(covariance + 1e-6 * np.eye(len(self.normals)))
        cycles = np.fft.rfftfreq(length)
        white = np.fft.rfft(rng.normal(size=(len(self.normals), length)))
        diffuse = np.einsum("kij,jk->ik", mixing[np.rint(cycles * TAPS).astype(int)], white)
        noise = np.fft.irfft(diffuse / np.sqrt(cycles * RATE_HZ + 80), length)
        noise = noise / noise.std() + 0.1 * rng.normal(size=noise.shape)
        return np.asarray(noise / noise.std())
