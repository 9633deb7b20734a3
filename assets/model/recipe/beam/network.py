"""The activity network, the beam network, and the mix of beams that the second one controls."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..network import FASTEST_FADE, SLOWEST_FADE, Convolution
from ..settings import Layer
from .features import matching_gains, membership, network_inputs
from .frames import analyse, synthesise
from .settings import (
    ACTIVITY,
    ACTIVITY_FEATURES,
    BAND_FEATURES,
    BAND_OUTPUTS,
    BAND_WIDTHS,
    BANDS_PER_POSITION,
    BEAM,
    CONTEXT,
    FRAME,
    FRAME_STEP,
    LINEAR_SHARE,
)

if torch.cuda.is_available():
    from . import scan


def running_means(gated: Tensor) -> Tensor:
    """This is the locator's `remember`, for sequences of any length, starting from zero."""
    value, gate = gated.float().chunk(2, -1)
    keep = torch.exp(-SLOWEST_FADE - (FASTEST_FADE - SLOWEST_FADE) * gate.sigmoid())
    means = [torch.zeros_like(value[:, 0])]
    for new, kept in zip(value.unbind(1), keep.unbind(1), strict=True):
        means.append(torch.lerp(new, means[-1], kept))
    return torch.stack(means[1:], 1)


class Memory(Convolution):
    def forward(self, signal: Tensor) -> Tensor:
        gated = F.linear(signal.relu(), self.weight, self.bias)
        parallel = self.training and gated.is_cuda
        return signal + (scan.running_means(gated) if parallel else running_means(gated))


def stack(layers: tuple[Layer, ...], inputs: int) -> nn.Sequential:
    built = nn.Sequential()
    for layer in layers:
        remembers = layer.role == "memory"
        built.append((Memory if remembers else Convolution)(layer, inputs, circular=False))
        inputs = inputs if remembers else layer.outputs
    return built


def mix(outputs: Tensor, bins_of_bands: Tensor, basis: Tensor) -> Tensor:
    """Output 0 of a band is a mask over everything, and output 1 corrects the superdirective
    beam's gain. The pairs after them are the complex coefficients of the other basis signals."""
    mask, gain = outputs[..., :1].sigmoid(), 1 + outputs[..., 1:2]
    coefficients = mask * torch.cat([gain, torch.zeros_like(gain), outputs[..., 2:]], -1)
    by_bin = coefficients.mT.contiguous() @ bins_of_bands
    real, imaginary = by_bin.float().view(basis.shape).unbind(3)
    basis_real, basis_imaginary = basis.unbind(3)
    mixed_real = (real * basis_real - imaginary * basis_imaginary).sum(2)
    mixed_imaginary = (real * basis_imaginary + imaginary * basis_real).sum(2)
    return torch.stack([mixed_real, mixed_imaginary], -1)


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.activity = stack(ACTIVITY, ACTIVITY_FEATURES)
        self.beam = stack(BEAM, BANDS_PER_POSITION * (BAND_FEATURES + CONTEXT))
        self.bins_of_bands = membership(BAND_WIDTHS)

    def logits(self, features: Tensor) -> Tensor:
        """The result is (scene, frame, context). The first of each frame is the activity's."""
        logits: Tensor = self.activity(features[:, :, None])
        return logits[:, :, 0].float()

    def forward(self, bands: Tensor, logits: Tensor, basis: Tensor) -> Tensor:
        """The result is the target's spectrum, as (scene, frame, bin, real or imaginary)."""
        scenes, frames, count, _ = bands.shape
        context = logits.sigmoid().to(bands.dtype)[:, :, None].expand(-1, -1, count, -1)
        positions = count // BANDS_PER_POSITION
        inputs = torch.cat([bands, context], -1).reshape(scenes, frames, positions, -1)
        outputs = self.beam(inputs).reshape(scenes, frames, count, BAND_OUTPUTS)
        return mix(outputs.float(), self.bins_of_bands, basis.float())


@torch.no_grad()
def listen(
    network: Network, audio: Tensor, mics_m: Tensor, toward: Tensor
) -> tuple[Tensor, Tensor]:
    """The sound from the first direction in `toward`, and its activity in each whole frame.

    `audio` is (mic, sample). Zeros follow it, so that its last samples are complete.
    """
    length = audio.shape[1]
    spectra = analyse(F.pad(audio, (0, FRAME))).permute(2, 0, 1)[None]
    spectra = spectra * matching_gains(spectra)
    known = torch.arange(len(toward)) < len(toward) - 1  # One unknown direction is appended.
    toward = F.pad(toward, (0, 0, 0, 1))
    inputs = network_inputs(spectra, mics_m[None], toward[None], known[None])
    logits = network.logits(inputs.activity)
    activity = logits[0, :, 0].sigmoid()
    linear = (inputs.basis[0, :, 0] + inputs.basis[0, :, 2]).mT
    learned = network(inputs.bands, logits, inputs.basis)[0]
    spectrum = learned.lerp(linear, LINEAR_SHARE * activity[:, None, None])
    sound = synthesise(torch.view_as_complex(spectrum.contiguous()))
    return sound[:length], activity[: length // FRAME_STEP]
