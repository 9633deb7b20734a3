"""The whole program's time and memory: process.py PINNA cpu|listen|memory|gpu|python

It needs NumPy, and for `cpu` also pyroomacoustics, whose SRP-PHAT is timed on the same audio. For
`python`, PINNA is the command that was installed with the package.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import wave
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

SECONDS = 10
RUNS = 3


class Scene:
    """A ring 10 cm across, and three sources of noise that come and go like syllables."""

    def __init__(self, mics: int, rate_hz: int, folder: Path) -> None:
        self.rate_hz, self.folder = rate_hz, folder
        rng, time_s = np.random.default_rng(0), np.arange(SECONDS * rate_hz) / rate_hz
        places = 0.05 * np.exp(2j * np.pi * np.arange(mics) / mics)
        frequency_hz = np.fft.rfftfreq(len(time_s), 1 / rate_hz)[:, None]
        audio = 0.1 * rng.normal(size=(len(time_s), mics))
        for azimuth, pace_hz in [(0.5, 3.1), (2.5, 3.7), (4.5, 4.3)]:
            dry = rng.normal(size=len(time_s)) * np.sin(2 * np.pi * pace_hz * time_s).clip(0)
            lead_s = (places * np.exp(-1j * azimuth)).real / 343
            shifted = np.fft.rfft(dry)[:, None] * np.exp(2j * np.pi * frequency_hz * lead_s)
            audio += np.fft.irfft(shifted, axis=0)
        self.samples: NDArray[np.int16] = (2000 * audio).astype("<i2")
        self.last_source: NDArray[np.int16] = (2000 * dry).astype("<i2")
        self.mics_m = np.stack([places.real, places.imag])
        np.savetxt(folder / "array.txt", self.mics_m.T)

    def save(self, seconds: int) -> None:
        with wave.open(str(self.folder / "in.wav"), "wb") as file:
            file.setparams((self.samples.shape[1], 2, self.rate_hz, 0, "NONE", ""))
            for _ in range(seconds // SECONDS):
                file.writeframesraw(self.samples.tobytes())

    def start(self, program: Path, arguments: str) -> subprocess.Popen[bytes]:
        flags = f"replay --array array.txt --headless --log log.jsonl {arguments}".split()
        return subprocess.Popen(
            [program, *flags], cwd=self.folder, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL
        )

    def replay_s(self, program: Path, backend: str, flags: str = "") -> tuple[float, float]:
        """By the clock, and of the CPU. A `--reference` is one of the sources, and cancels it."""
        began = time.perf_counter()
        child = self.start(program, f"in.wav --backend {backend} {flags}")
        _, status, usage = os.wait4(child.pid, 0)
        clock_s = time.perf_counter() - began
        proof = b"echo_removed_db" if "--reference" in flags else b'"id":3'
        if status or proof not in (self.folder / "log.jsonl").read_bytes():
            raise SystemExit("the replay failed, or did not find the sources")
        return clock_s, usage.ru_utime + usage.ru_stime

    def peer_s(self) -> float:
        """CPU seconds per second for 72 azimuths, an estimate every 48 ms, and no resampling."""
        import pyroomacoustics as pra

        began, audio = time.process_time(), self.samples[: 2 * self.rate_hz].astype(float)
        spectra = pra.transform.stft.analysis(audio, 512, 256, pra.hann(512)).T
        srp = pra.doa.SRP(self.mics_m, self.rate_hz, 512, num_src=3, n_grid=72)
        for first in range(0, spectra.shape[2] - 2, 3):
            srp.locate_sources(spectra[..., first : first + 3], freq_range=[100, 7600])
        return (time.process_time() - began) / 2


def cpu(program: Path, folder: Path) -> None:
    print("CPU seconds per second of audio\n  mics      Hz    pinna  pyroomacoustics")
    for mics, rate_hz in [(2, 16000), (4, 16000), (8, 16000), (16, 16000), (32, 48000)]:
        scene, seconds = Scene(mics, rate_hz, folder), 60 if mics < 16 else 20
        scene.save(seconds)
        ours_s = statistics.median(scene.replay_s(program, "cpu")[1] for _ in range(RUNS))
        peer_s = scene.peer_s() if mics <= 8 else np.nan
        print(f"{mics:6} {rate_hz:7} {ours_s / seconds:8.4f} {peer_s:16.3f}", flush=True)


def listen(program: Path, folder: Path) -> None:
    scene, seconds = Scene(4, 16000, folder), 60
    scene.save(seconds)
    with wave.open(str(folder / "played.wav"), "wb") as file:
        file.setparams((1, 2, scene.rate_hz, 0, "NONE", ""))
        file.writeframes(np.tile(scene.last_source, seconds // SECONDS).tobytes())
    cases = ["", "--beam beam.wav", "--split voices", "--reference played.wav"]
    times_s = [
        [scene.replay_s(program, "cpu", flags)[1] for flags in cases] for _ in range(3 * RUNS)
    ]
    print("The least CPU seconds per second of audio, with 4 microphones")
    for flags, least_s in zip(cases, np.min(times_s, axis=0), strict=True):
        print(f"{least_s / seconds:8.4f}  {flags}")


def python(program: Path, folder: Path) -> None:
    def cpu_s(*command: str | Path) -> float:
        child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise SystemExit(f"{command} failed")
        return usage.ru_utime + usage.ru_stime

    scene = Scene(4, 16000, folder)
    scene.save(600)
    script = """if True:
        import sys, pinna
        array = pinna.Array("array.txt")
        hops = pinna.replay("in.wav", array, backend="cpu", beam=bool(sys.argv[1]))
        assert max(source.id for hop in hops for source in hop.sources) >= 3
    """
    # The installed command starts Python too, which the program itself does not.
    start_s = min(cpu_s(program, "--version") for _ in range(RUNS))
    print("The least CPU seconds for ten minutes of 4 microphones\n  program   Python")
    for flags in ["", "--beam beam.wav"]:
        times_s = [
            (scene.replay_s(program, "cpu", flags)[1], cpu_s(sys.executable, "-c", script, flags))
            for _ in range(3 * RUNS)
        ]
        own_s, python_s = np.min(times_s, axis=0) - [start_s, 0]
        print(f"{own_s:9.2f}{python_s:9.2f}  {python_s / own_s - 1:+.1%}  {flags}", flush=True)
    print(f"Of Python's, {start_s:.2f} s start it and NumPy.")


def memory(program: Path, folder: Path) -> None:
    scene = Scene(8, 16000, folder)
    child = scene.start(program, "- --backend cpu --raw s16le --rate 16000 --channels 8")
    assert child.stdin
    for hour in range(1, 11):
        for _ in range(3600 // SECONDS):
            child.stdin.write(scene.samples.tobytes())
        status = Path(f"/proc/{child.pid}/status").read_text()
        peak_kb = int(status.split("VmHWM:")[1].split()[0])
        print(f"8 microphones, hour {hour}: at most {peak_kb / 1000:.1f} MB", flush=True)
    child.communicate()


def gpu(program: Path, folder: Path) -> None:
    for rate_hz, seconds in [(16000, 3600), (48000, 1200)]:
        scene = Scene(8, rate_hz, folder)
        scene.save(seconds)
        times_s = [scene.replay_s(program, "auto")[0] for _ in range(RUNS)]
        if b'"backend":"cuda"' not in (folder / "log.jsonl").read_bytes():
            raise SystemExit("there is no GPU")
        runs = ", ".join(f"{time_s:.2f}" for time_s in times_s)
        speed = seconds / statistics.median(times_s)
        print(f"{seconds} s of 8 channels at {rate_hz} Hz: {runs} s, {speed:.0f} times real time")


def main() -> None:
    jobs = {"cpu": cpu, "listen": listen, "memory": memory, "gpu": gpu, "python": python}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("job", choices=jobs)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        jobs[args.job](args.program.resolve(), Path(folder))


if __name__ == "__main__":
    main()
