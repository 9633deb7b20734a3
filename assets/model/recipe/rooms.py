"""Shoebox rooms: image sources for the early echoes, random arrivals for the late ones."""

import math
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from .draw import chance, decibels, directions, log_uniform, uniform
from .housings import Housings
from .settings import RATE_HZ, SPEED_OF_SOUND_M_S

RESPONSE = 16384  # samples of each impulse response
LEAD = 64  # the direct sound reaches the array's centre at this sample
OVERSAMPLING = 4
EARLY_ORDER = 8
LATE_ARRIVALS = 2500
OBJECTS = 6
SAMPLES_PER_M = RATE_HZ / SPEED_OF_SOUND_M_S
# A housing treats every frequency of a reflection as it does 1.2 kHz, which keeps each an impulse.
MIDDLE_WAVENUMBER = 22.0


@dataclass
class Rooms:
    size_m: Tensor  # (scene, 3)
    centre_m: Tensor  # (scene, 3), of the array
    rt60_s: Tensor  # (scene,)

    def free_path_m(self) -> Tensor:
        """The mean distance between two reflections."""
        return 2 / self.size_m.reciprocal().sum(1)

    def reach_m(self, toward: Tensor) -> Tensor:
        """Distance from the array to the wall, for directions (scene, source, 3)."""
        room = torch.where(
            toward > 0, (self.size_m - self.centre_m)[:, None], self.centre_m[:, None]
        )
        return (room / toward.abs().clamp(min=1e-6)).amin(-1)


def random_rooms(scenes: int) -> Rooms:
    hall = torch.where(chance(0.2, scenes, 1), uniform(1.3, 2.8, scenes, 1), 1)
    size = hall * torch.cat([uniform(3, 10, scenes, 2), uniform(2.4, 3.8, scenes, 1)], 1)
    centre = size * uniform(0.1, 0.9, scenes, 3)
    centre[:, 2] = torch.where(
        chance(0.85, scenes), uniform(0.6, 1.5, scenes), uniform(0.25, 2.1, scenes)
    )
    rt60 = torch.where(
        chance(0.08, scenes), log_uniform(0.01, 0.15, scenes), uniform(0.15, 1.35, scenes)
    )
    return Rooms(size, centre, rt60 * hall[:, 0].sqrt())


@cache
def lattice() -> Tensor:
    """Reflections along each axis of every image source but the source itself."""
    cells = torch.cartesian_prod(*[torch.arange(-EARLY_ORDER, EARLY_ORDER + 1)] * 3)
    order = cells.abs().sum(1)
    return cells[(order > 0) & (order <= EARLY_ORDER)]


def early_echoes(rooms: Rooms, offset_m: Tensor, muffle: Tensor) -> tuple[Tensor, Tensor]:
    """Images (scene, source, image, 3) relative to the array, and their strengths."""
    cells = lattice()
    order = cells.abs().sum(1)
    size, centre = rooms.size_m[:, None, None], rooms.centre_m[:, None, None]
    source = centre + offset_m[:, :, None]
    images = (
        torch.where(cells % 2 == 0, cells * size + source, (cells + 1) * size - source) - centre
    )
    scenes, sources, count, _ = images.shape
    images = images + uniform(0, 0.08, scenes, 1, 1, 1) * torch.randn_like(images)

    loss_per_bounce = math.log(1e3) * rooms.free_path_m() / (SPEED_OF_SOUND_M_S * rooms.rt60_s)
    unevenness = uniform(0, 0.45, scenes, 1, 1) * torch.randn(scenes, sources, count)
    strength = torch.exp(unevenness - loss_per_bounce[:, None, None] * order)
    # A room may owe its short RT60 to a carpet and curtains, while its other sides are bare.
    is_bare = (order == 1) & chance(0.4, scenes, 1, 1) & chance(0.6, scenes, 1, count)
    is_bare &= (rooms.rt60_s > 0.15)[:, None, None]
    strength = torch.where(is_bare, uniform(0.8, 1.3, scenes, sources, count), strength)
    # Later echoes get random signs, or they would pile up at the lowest frequencies.
    sign = torch.where((order > 2) & chance(0.5, scenes, sources, count), -1, 1)
    return images, strength * sign * torch.where(order <= 2, muffle[..., None], 1)


def late_echoes(rooms: Rooms, distance_m: Tensor) -> tuple[Tensor, Tensor]:
    """The same for the tail, whose energy follows Sabine and takes over where the images end."""
    scenes, sources = distance_m.shape
    span_m = (rooms.rt60_s.clamp(max=0.97) * SPEED_OF_SOUND_M_S)[:, None, None]
    path_m = distance_m[..., None] + span_m * torch.rand(scenes, sources, LATE_ARRIVALS)
    toward = directions(scenes, sources, LATE_ARRIVALS)
    # Sound lasts longest along a room's long sides.
    toward = toward * rooms.size_m[:, None, None] ** uniform(0, 1, scenes, 1, 1, 1)
    images = torch.nn.functional.normalize(toward, dim=-1) * path_m[..., None]

    per_m3 = 1 / rooms.size_m.prod(1)[:, None, None]
    stands_for = 4 * math.pi * path_m**2 * per_m3 * span_m / LATE_ARRIVALS  # image sources
    stands_for *= torch.sigmoid(path_m / rooms.free_path_m()[:, None, None] - EARLY_ORDER)
    decay = torch.exp(-math.log(1e3) * path_m / (SPEED_OF_SOUND_M_S * rooms.rt60_s[:, None, None]))
    return images, stands_for.sqrt() * decay * torch.randn_like(path_m)


def table_echo(offset_m: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
    """The image in a table just under the array."""
    scenes = len(offset_m)
    image = offset_m.clone()
    image[..., 2] = -offset_m[..., 2] - 2 * log_uniform(0.01, 0.2, scenes, 1)
    strength = present * (offset_m[..., 2] > 0) * uniform(0.3, 0.9, scenes, 1)
    return image[:, :, None], strength[..., None]


def object_echoes(offset_m: Tensor) -> tuple[Tensor, Tensor]:
    """What a shoebox lacks: a laptop or a pillar close by, and a far wall that focuses."""
    scenes, sources, _ = offset_m.shape
    distance_m = offset_m.norm(dim=-1, keepdim=True)
    path_m = distance_m + log_uniform(0.03, 20, scenes, sources, OBJECTS)
    toward = directions(scenes, sources, OBJECTS)
    toward[..., 2] *= 0.6
    # A shaking table moves a level array as a whole, as an echo from straight above would.
    toward[:, :, 0, :2] *= torch.where(chance(0.25, scenes, 1, 1), 0.03, 1)
    clutter = chance(0.55, scenes, 1, 1) * uniform(0.2, 0.8, scenes, 1, 1)
    of_direct = clutter * torch.rand(scenes, sources, OBJECTS) ** 2
    # An echo that comes late enough to be told from its source may be as loud as it.
    focused = chance(0.05, scenes, sources, OBJECTS) & (path_m > distance_m + 2)
    of_direct = torch.where(focused, uniform(0.4, 1.2, scenes, sources, OBJECTS), of_direct)
    images = torch.nn.functional.normalize(toward, dim=-1) * path_m[..., None]
    return images, of_direct * path_m / distance_m


def echoes(
    rooms: Rooms,
    mics_m: Tensor,
    offset_m: Tensor,
    muffle: Tensor,
    table: Tensor,
    housings: Housings | None = None,
) -> Tensor:
    """Impulse responses (scene, source, mic, sample) without the direct sound, whose gain is 1.

    `offset_m` places the sources from the array, `muffle` scales their first reflections,
    and `table` says which of them reflect off one.
    """
    distance_m = offset_m.norm(dim=-1)
    scenes, sources = distance_m.shape
    early, late = early_echoes(rooms, offset_m, muffle), late_echoes(rooms, distance_m)
    near, objects = table_echo(offset_m, table), object_echoes(offset_m)
    facing = decibels(-5, 3, scenes, sources, 1)  # a mouth points at the array or away from it
    images = torch.cat([early[0], late[0], near[0], objects[0]], 2)
    strength = torch.cat(
        [early[1] * facing, late[1] * facing, near[1], objects[1] * muffle[..., None]], 2
    )

    path_m = (images[:, :, None] - mics_m[:, None, :, None]).norm(dim=-1)
    gain = (strength * distance_m[..., None])[:, :, None] / path_m.clamp(min=0.1)
    if housings:
        toward = torch.nn.functional.normalize(images, dim=-1).flatten(1, 2)
        shade, detour_m = (
            part.unflatten(2, (sources, -1)).transpose(1, 2)[..., 0]
            for part in housings.scatter(toward, torch.tensor([MIDDLE_WAVENUMBER]))
        )
        gain, path_m = gain * shade.exp(), path_m + detour_m
    length = RESPONSE * OVERSAMPLING
    arrival = (LEAD + (path_m - distance_m[..., None, None]) * SAMPLES_PER_M) * OVERSAMPLING
    gain = gain * (arrival < length - 2)
    arrival = arrival.clamp(0, length - 2)
    index, fraction = arrival.long(), arrival.frac()
    fine = torch.zeros(*gain.shape[:3], length)
    fine.scatter_add_(3, index, gain * (1 - fraction)).scatter_add_(3, index + 1, gain * fraction)
    return absorb_treble(torch.fft.rfft(fine)[..., : RESPONSE // 2 + 1], rooms.rt60_s)


def absorb_treble(spectrum: Tensor, rt60_s: Tensor) -> Tensor:
    """To the time domain, with high frequencies dying sooner than low ones in most rooms."""
    scenes = len(spectrum)
    frequency_hz = torch.fft.rfftfreq(RESPONSE, 1 / RATE_HZ)
    treble = 1 / (1 + (uniform(1000, 4000, scenes, 1, 1, 1) / frequency_hz.clamp(min=1)) ** 2)
    faster = chance(0.65, scenes) * uniform(0, 1.2, scenes) * math.log(1e3) / rt60_s
    time_s = ((torch.arange(RESPONSE) - LEAD) / RATE_HZ).clamp(min=0)
    lost = 1 - torch.exp(-faster[:, None, None, None] * time_s)
    response: Tensor = torch.fft.irfft(spectrum) - lost * torch.fft.irfft(spectrum * treble)
    return response
