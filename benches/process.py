"""The whole program's time and memory: process.py PINNA JOB [OTHER_PINNA ...]

It needs NumPy, and for `cpu` also pyroomacoustics, whose SRP-PHAT is timed on the same audio. For
`python`, PINNA is the command that was installed with the package.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from replays import SECONDS, Scene

RUNS = 9
WHOLE_CHAIN = "--beam beam.wav --segments turns"
# A program, the name of a recording, and flags.
Case = tuple[Path, str, str]


def least_cpu_s(scene: Scene, seconds: int, cases: list[Case]) -> NDArray[np.float64]:
    """For each second of audio. The cases take turns, so that a busy moment is no one's alone."""
    for name in {name for _, name, _ in cases}:
        scene.save(name, seconds)
    times_s = [
        [
            scene.replay_s(program, name, f"--backend cpu {flags}")[1]
            for program, name, flags in cases
        ]
        for _ in range(RUNS)
    ]
    return np.asarray(np.min(times_s, axis=0) / seconds)


def cpu(program: Path, folder: Path, beside: list[Path]) -> None:
    cases = [(program, "busy", ""), (program, "quiet", ""), *((own, "busy", "") for own in beside)]
    print("CPU ms per second of audio: pyroomacoustics, busy, quiet", *beside, sep=", ")
    for mics in [2, 4, 8, 16, 32]:
        scene = Scene(mics, 16000, folder)
        times_s = least_cpu_s(scene, 120 if mics < 16 else 60, cases)
        row_s = [scene.peer_s() if mics <= 8 else np.nan, *times_s]
        print(f"{mics:2} microphones", *(f"{1000 * time_s:7.2f}" for time_s in row_s), flush=True)


def listen(program: Path, folder: Path, beside: list[Path]) -> None:
    cases = [(program, "busy", flags) for flags in ["", "--beam beam.wav", "--split voices"]]
    cases += [
        (program, "echo", ""),
        (program, "echo", WHOLE_CHAIN),
        (program, "quiet", WHOLE_CHAIN),
    ]
    cases += [(own, "busy", "") for own in beside]
    print("CPU ms per second of audio, with 4 microphones")
    for case, time_s in zip(cases, least_cpu_s(Scene(4, 16000, folder), 60, cases), strict=True):
        print(f"{1000 * time_s:7.2f}", *case)


def python(program: Path, folder: Path) -> None:
    def cpu_s(*command: str | Path) -> float:
        child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise SystemExit(f"{command} failed")
        return usage.ru_utime + usage.ru_stime

    scene = Scene(4, 16000, folder)
    scene.save("busy", 600)
    script = """if True:
        import sys, pinna
        array = pinna.Array("busy.toml")
        hops = pinna.replay("busy.wav", array, backend="cpu", beam=bool(sys.argv[1]))
        assert max(source.id for hop in hops for source in hop.sources) >= 3
    """
    # The installed command starts Python too, which the program itself does not.
    start_s = min(cpu_s(program, "--version") for _ in range(RUNS))
    print("The least CPU seconds for ten minutes of 4 microphones\n  program   Python")
    for flags in ["", "--beam beam.wav"]:
        times_s = [
            (
                scene.replay_s(program, "busy", f"--backend cpu {flags}")[1],
                cpu_s(sys.executable, "-c", script, flags),
            )
            for _ in range(RUNS)
        ]
        own_s, python_s = np.min(times_s, axis=0) - [start_s, 0]
        print(f"{own_s:9.2f}{python_s:9.2f}  {python_s / own_s - 1:+.1%}  {flags}", flush=True)
    print(f"Of Python's, {start_s:.2f} s start it and NumPy.")


def memory(program: Path, folder: Path) -> None:
    scene, flags = Scene(8, 16000, folder), "--raw s16le --rate 16000 --channels 9"
    child = scene.start(program, "echo", f"- --backend cpu {flags} {WHOLE_CHAIN}")
    assert child.stdin
    for hour in range(1, 11):
        for _ in range(3600 // SECONDS):
            child.stdin.write(scene.samples["echo"].tobytes())
        status = Path(f"/proc/{child.pid}/status").read_text()
        peak_kb = int(status.split("VmHWM:")[1].split()[0])
        print(f"8 microphones, hour {hour}: at most {peak_kb / 1000:.1f} MB", flush=True)
    child.communicate()


def gpu(program: Path, folder: Path) -> None:
    for rate_hz, seconds in [(16000, 3600), (48000, 1200)]:
        scene = Scene(8, rate_hz, folder)
        scene.save("busy", seconds)
        times_s = [scene.replay_s(program, "busy", "--backend cuda")[0] for _ in range(3)]
        runs = ", ".join(f"{time_s:.2f}" for time_s in times_s)
        speed = seconds / statistics.median(times_s)
        print(f"{seconds} s of 8 channels at {rate_hz} Hz: {runs} s, {speed:.0f} times real time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("job", choices=["cpu", "listen", "memory", "gpu", "python"])
    parser.add_argument("beside", nargs="*", type=Path, help="other builds for `cpu` and `listen`")
    args = parser.parse_args()
    beside = [program.resolve() for program in args.beside]
    jobs: dict[str, Callable[[Path, Path], None]] = {
        "cpu": partial(cpu, beside=beside),
        "listen": partial(listen, beside=beside),
        "memory": memory,
        "gpu": gpu,
        "python": python,
    }
    with tempfile.TemporaryDirectory() as folder:
        jobs[args.job](args.program.resolve(), Path(folder))


if __name__ == "__main__":
    main()
