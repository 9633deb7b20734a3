"""The audio of process.py, and the program's runs on it."""

import os
import subprocess
import time
import wave
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

SECONDS = 10
Samples = NDArray[np.int16]


class Scene:
    """A ring 10 cm across, and three sources of noise that come and go like syllables.

    Its recordings are `busy`, `quiet` with only the microphones' hiss, and `echo`. In that one the
    first two sources take turns, and a further channel is the reference of the third.
    """

    def __init__(self, mics: int, rate_hz: int, folder: Path) -> None:
        self.rate_hz, self.folder = rate_hz, folder
        rng, time_s = np.random.default_rng(0), np.arange(SECONDS * rate_hz) / rate_hz
        places = 0.05 * np.exp(2j * np.pi * np.arange(mics) / mics)
        frequency_hz = np.fft.rfftfreq(len(time_s), 1 / rate_hz)[:, None]
        hiss, waves = 0.1 * rng.normal(size=(len(time_s), mics)), []
        for azimuth, pace_hz in [(0.5, 3.1), (2.5, 3.7), (4.5, 4.3)]:
            dry = rng.normal(size=len(time_s)) * np.sin(2 * np.pi * pace_hz * time_s).clip(0)
            lead_s = (places * np.exp(-1j * azimuth)).real / 343
            shifted = np.fft.rfft(dry)[:, None] * np.exp(2j * np.pi * frequency_hz * lead_s)
            waves.append(np.fft.irfft(shifted, axis=0))
        meeting = hiss + np.where(time_s[:, None] < SECONDS / 2, waves[0], waves[1]) + waves[2]
        audio = {"busy": hiss + sum(waves), "quiet": hiss, "echo": np.c_[meeting, dry]}
        self.samples: dict[str, Samples] = {
            name: (2000 * sound).astype("<i2") for name, sound in audio.items()
        }
        self.mics_m = np.stack([places.real, places.imag])
        table = "".join(
            f"[[mic]]\nchannel = {channel}\nposition_m = [{x}, {y}, 0.0]\n"
            for channel, (x, y) in enumerate(self.mics_m.T)
        )
        for name in audio:
            references = f"reference_channels = [{mics}]\n" if name == "echo" else ""
            (folder / f"{name}.toml").write_text(references + table)

    def save(self, name: str, seconds: int) -> None:
        samples = self.samples[name]
        with wave.open(str(self.folder / f"{name}.wav"), "wb") as file:
            file.setparams((samples.shape[1], 2, self.rate_hz, 0, "NONE", ""))
            for _ in range(seconds // SECONDS):
                file.writeframesraw(samples.tobytes())

    def start(self, program: Path, name: str, arguments: str) -> subprocess.Popen[bytes]:
        flags = f"replay --array {name}.toml --headless --log log.jsonl {arguments}".split()
        return subprocess.Popen(
            [program, *flags], cwd=self.folder, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL
        )

    def replay_s(self, program: Path, name: str, flags: str) -> tuple[float, float]:
        """By the clock, and of the CPU."""
        began = time.perf_counter()
        child = self.start(program, name, f"{name}.wav {flags}")
        _, status, usage = os.wait4(child.pid, 0)
        clock_s = time.perf_counter() - began
        proof = {"busy": b'"id":3', "quiet": b'"sources":[]', "echo": b"echo_removed_db"}[name]
        if status or proof not in (self.folder / "log.jsonl").read_bytes():
            raise SystemExit("the replay failed, or did not find what is there")
        return clock_s, usage.ru_utime + usage.ru_stime

    def peer_s(self) -> float:
        """CPU seconds per second for 72 azimuths, an estimate every 48 ms, and no resampling."""
        import pyroomacoustics as pra

        began, audio = time.process_time(), self.samples["busy"][: 2 * self.rate_hz].astype(float)
        spectra = pra.transform.stft.analysis(audio, 512, 256, pra.hann(512)).T
        srp = pra.doa.SRP(self.mics_m, self.rate_hz, 512, num_src=3, n_grid=72)
        for first in range(0, spectra.shape[2] - 2, 3):
            srp.locate_sources(spectra[..., first : first + 3], freq_range=[100, 7600])
        return (time.process_time() - began) / 2
