"""Dry audio out of Debian packages, without installing them."""

import math
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray
from scipy.signal import resample_poly

from .settings import RATE_HZ

Audio = NDArray[np.float64]

# Those of Debian 12.
VERSIONS = {
    "asterisk-core-sounds-en-g722": "1.6.1-1",
    "asterisk-core-sounds-es-g722": "1.6.1-1",
    "asterisk-core-sounds-ru-g722": "1.6.1-1",
    "asterisk-moh-opsound-g722": "2.03-1.1",
    "festvox-ru": "0.5+dfsg-6",
    "fillets-ng-data-cs": "1.0.1-1.1",
    "fillets-ng-data-nl": "1.0.1-1.1",
    "klettres-data": "4:22.12.3-1",
    "ktuberling-data": "4:22.12.3-1",
    "sonic-pi-samples": "3.2.2~repack-8",
    "tuxpaint-stamps-default": "2022.06.04-1",
}


@dataclass(frozen=True)
class Collection:
    """The audio files of one package whose paths match `pattern` and do not match `skip`."""

    package: str
    pattern: str
    skip: str = "$^"

    def clips(self, cache: Path, rng: np.random.Generator) -> Iterator[Audio]:
        """Its clips in random order, trimmed of silence, at unit loudness."""
        root = unpack(self.package, cache)
        paths = [
            path
            for path in sorted(root.rglob("*"))
            if re.search(self.pattern, str(path.relative_to(root)))
            and not re.search(self.skip, str(path.relative_to(root)))
            and path.suffix in (".wav", ".ogg", ".flac", ".g722")
            and path.is_file()
        ]
        for index in rng.permutation(len(paths)):
            clip = trim(decode(paths[index]))
            if len(clip):
                yield clip

    def take(self, seconds: float, cache: Path, rng: np.random.Generator) -> Audio:
        """Clips end to end with short pauses: `seconds` of them, or all that there are."""
        parts: list[Audio] = []
        missing = round(seconds * RATE_HZ)
        for clip in self.clips(cache, rng):
            pause = np.zeros(round(rng.uniform(0.02, 0.25) * RATE_HZ))
            parts.append(np.concatenate([clip[: 40 * RATE_HZ], pause])[:missing])
            missing -= len(parts[-1])
            if missing == 0:
                break
        return np.concatenate(parts)


def unpack(package: str, cache: Path) -> Path:
    root = cache / package
    if not root.exists():
        cache.mkdir(parents=True, exist_ok=True)
        subprocess.run(
            ["apt-get", "download", f"{package}={VERSIONS[package]}"], cwd=cache, check=True
        )
        archive = next(cache.glob(f"{package}_*.deb"))
        partial = cache / f"{package}.partial"
        subprocess.run(["dpkg", "--extract", archive, partial], check=True)
        partial.rename(root)
        archive.unlink()
    return root


def decode(path: Path) -> Audio:
    """The loudest channel at the model's rate. Some packages leave one channel empty."""
    if path.suffix == ".g722":
        command = ["ffmpeg", "-v", "error", "-f", "g722", "-i", str(path), "-f", "f64le", "-"]
        return np.frombuffer(subprocess.run(command, capture_output=True, check=True).stdout)
    channels, rate_hz = soundfile.read(path, always_2d=True)
    loudest = channels[:, np.square(channels).sum(0).argmax()]
    common = math.gcd(rate_hz, RATE_HZ)
    return np.asarray(resample_poly(loudest, RATE_HZ // common, rate_hz // common))


def trim(clip: Audio) -> Audio:
    """From the first to the last 20 ms that come within 30 dB of the loudest."""
    step = RATE_HZ // 50
    blocks = clip[: len(clip) // step * step].reshape(-1, step)
    power = blocks.var(1)
    if not power.any():
        return clip[:0]
    loud = np.flatnonzero(power > 1e-3 * np.max(power))
    kept = blocks[loud[0] : loud[-1] + 1].ravel()
    return np.asarray((kept - kept.mean()) / kept.std())
