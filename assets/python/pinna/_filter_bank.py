"""GCC-PHAT on filter banks on its own, for your own network."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np

from . import _native
from ._arguments import real_array, whole
from ._errors import InputError
from ._hop import floats
from ._options import Backend

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from typing_extensions import Self

Out = TypeVar("Out")

# Many spectra are worked on in parts of so many bins, between which Ctrl-C is heard.
_BINS_AT_ONCE = 1 << 20
# DLPack's numbers for CUDA's device memory and its managed memory.
_CUDA_DEVICES = (2, 13)


class FilterBank:
    """The transform of He, Motlicek and Odobez (ICRA 2018), as `pinna features` computes it.

    For a pair's cross-power spectrum C[k] = X_i[k] · conj(X_j[k]) and each bank's weights H_b:

        g[b, τ] = Σ_k H_b[k] · Re(C[k] / (|C[k]| + eps) · exp(−2πi·k·τ/fft))

    On the GPU it shares the primary CUDA context with PyTorch, CuPy, TensorFlow and JAX. It may be
    made before or after them, and called from any thread.

    Args:
        rate_hz: The rate of the audio, which mel banks need.
        fft: The size of the FFT that the spectra come from.
        banks: How many mel triangles lie from `fmin_hz` to `fmax_hz`, which is half the rate.
        weights: In place of mel banks, a row for each bank over fft/2 + 1 or all fft bins.
        max_lag: The lags are the multiples of `lag_step` from minus this to this, in samples.
        eps: Any value but 0 makes the result depend on the gain.
        backend: "auto" takes CUDA when it works; "cuda" or "cpu" insists.
    """

    def __init__(
        self,
        rate_hz: int | None = None,
        *,
        fft: int = 4096,
        banks: int = 40,
        fmin_hz: float = 100.0,
        fmax_hz: float | None = None,
        weights: ArrayLike | None = None,
        max_lag: float = 60.0,
        lag_step: float = 1.0,
        eps: float = 0.0,
        backend: Backend = "auto",
    ) -> None:
        shapes: tuple[int, int, tuple[float, float]] | list[list[float]]
        if weights is not None and rate_hz is None:
            rows = real_array("weights", weights, "real numbers")
            if rows.ndim != 2:
                raise InputError(f"the weights have the shape {rows.shape}; give (banks, bins)")
            shapes = rows.tolist()
        elif weights is None and rate_hz is not None:
            rate_hz = whole("rate_hz", rate_hz)
            band_hz = (float(fmin_hz), rate_hz / 2 if fmax_hz is None else float(fmax_hz))
            shapes = (rate_hz, whole("banks", banks), band_hz)
        else:
            raise TypeError("give either rate_hz, for mel banks, or your own weights")
        self._native = _native.FilterBank(
            shapes, whole("fft", fft), max_lag, lag_step, eps, backend
        )

    @overload
    def __call__(self, cross: NDArray[Any]) -> NDArray[np.float32]: ...
    @overload
    def __call__(self, cross: object) -> Any: ...  # noqa: ANN401
    @overload
    def __call__(self, cross: object, *, out: Out) -> Out: ...

    def __call__(self, cross: object, *, out: object = None) -> object:
        """Turns spectra of the shape (…, fft/2 + 1) into float32 of the shape (…, banks, lags).

        Spectra on the host give a NumPy array. Spectra on the GPU are contiguous complex64, with
        DLPack or the CUDA array interface, and give a `DeviceArray`; no value touches the host.
        They are read after the work that is queued for them, and the result is complete on return.

        Args:
            out: An array on the GPU to fill and return, which saves allocating one for each call.
        """
        if out is not None:
            if not (_is_on_gpu(cross) and _is_on_gpu(out)):
                raise TypeError("with out, it and the spectra must both be arrays on the GPU")
            self._native.apply_into(cross, out)
            return out
        if _is_on_gpu(cross):
            return self._native.apply_on_device(cross)
        return self._apply_on_host(np.asarray(cross))

    def _apply_on_host(self, cross: NDArray[Any]) -> NDArray[np.float32]:
        if cross.dtype.kind != "c":
            raise TypeError(f"cross has the type {cross.dtype}; give complex spectra")
        features = np.empty(self._native.shape_for(cross.shape), np.float32)
        spectra, rows = cross.reshape(-1, self.bins), features.reshape(-1, self.banks * self.lags)
        step = _BINS_AT_ONCE // self.bins
        for first in range(0, len(spectra), step):
            part = spectra[first : first + step].astype(np.complex64).tobytes()
            rows[first : first + step] = floats(self._native.apply(part)).reshape(-1, rows.shape[1])
        return features

    @property
    def bins(self) -> int:
        """How many bins a spectrum has."""
        return self._native.bins

    @property
    def banks(self) -> int:
        """How many banks there are."""
        return self._native.banks

    @property
    def lags(self) -> int:
        """How many lags each bank has. The middle one is 0, and later ones mean that j is late."""
        return self._native.lags

    @property
    def backend(self) -> str:
        """Where it runs now: "cuda" or "cpu"."""
        return self._native.backend()

    def close(self) -> None:
        """Frees the GPU's memory, once the arrays that it has given are gone too."""
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<pinna.FilterBank of {self.bins} bins to {self.banks} banks × {self.lags} lags>"


def _is_on_gpu(array: object) -> bool:
    if hasattr(array, "__dlpack_device__"):
        return array.__dlpack_device__()[0] in _CUDA_DEVICES
    return hasattr(array, "__cuda_array_interface__")
