"""A pool of rendered scenes, from which training draws short stretches that start cold."""

import random
from typing import NamedTuple

import torch
from torch import Tensor

from ..draw import chance
from ..sounds import Corpus
from .beamformers import power
from .features import network_inputs
from .scenes import FRAMES, Scenes, random_scenes

# The activity network hears a stretch of 4 s, and the beam runs for 2 s somewhere inside it.
ACTIVITY_FRAMES, BEAM_FRAMES = 256, 128


class Examples(NamedTuple):
    """Every tensor begins with (scene, frame)."""

    bands: Tensor
    activity: Tensor
    basis: Tensor
    wanted: Tensor
    total: Tensor
    active: Tensor


def examples(scenes: Scenes, dtype: torch.dtype) -> Examples:
    """Some sources are missing from the list of directions, and some lists change midway."""
    count = len(scenes.spectra)

    def inputs(listed: float) -> list[Tensor]:
        known = scenes.possible & chance(listed, *scenes.possible.shape) & chance(0.9, count, 1)
        found = network_inputs(scenes.spectra, scenes.mics_m, scenes.toward, known)
        return [part.to(dtype) for part in (found.bands, found.activity, found.basis)]

    parts = inputs(0.92)
    if random.random() < 0.2:
        change = torch.randint(FRAMES, (count, 1))
        other = (torch.arange(FRAMES) < change) ^ chance(0.3, count, 1)
        for part, changed in zip(parts, inputs(0.5), strict=True):
            part[other] = changed[other]
    bands, activity, basis = parts
    wanted = torch.view_as_real(scenes.wanted).to(dtype)
    total = power(scenes.spectra).mean((1, 2))
    return Examples(bands, activity, basis, wanted, total, scenes.active)


def random_starts(count: int, latest: int, at_zero: float) -> Tensor:
    return torch.randint(latest + 1, (count, 1)) * ~chance(at_zero, count, 1)


class Pool:
    """The newest rendered scenes. Each rendering has one kind of array; a batch mixes them."""

    def __init__(self, corpus: Corpus, size: int, scenes: int, dtype: torch.dtype) -> None:
        """It keeps `size` scenes, and renders up to `scenes` at a time."""
        self.corpus, self.size, self.scenes, self.dtype = corpus, size, scenes, dtype
        self.kept = Examples(*(part.new_empty(size, *part.shape[1:]) for part in self.render()))
        self.rendered = 0
        while self.rendered < size:
            self.refresh()

    @torch.no_grad()
    def render(self) -> Examples:
        return examples(random_scenes(self.corpus, self.scenes), self.dtype)

    def refresh(self) -> None:
        new = self.render()
        oldest = (self.rendered + torch.arange(len(new.bands))) % self.size
        for column, part in zip(self.kept, new, strict=True):
            column[oldest] = part.nan_to_num(0, 0, 0)  # One freak scene must not end a run.
        self.rendered += len(oldest)

    def draw(self, count: int) -> tuple[Examples, Tensor]:
        """A batch, and the frames of the activity's stretch in which the beam runs."""
        scene = torch.randint(self.size, (count, 1))
        first = random_starts(count, FRAMES - ACTIVITY_FRAMES, 0.25)
        running = random_starts(count, ACTIVITY_FRAMES - BEAM_FRAMES, 0.25)
        running = running + torch.arange(BEAM_FRAMES)
        long, short = (scene, first + torch.arange(ACTIVITY_FRAMES)), (scene, first + running)
        bands, activity, basis, wanted, total, active = self.kept
        batch = Examples(
            bands[short], activity[long], basis[short], wanted[short], total[short], active[long]
        )
        # A beam that has just started has no earlier frame. That frame is the last basis signal,
        # and gives the last two features.
        batch.basis[:, 0, -1].zero_()
        batch.bands[:, 0, :, -2:].zero_()
        return batch, running
