"""Time mttpy beside the peers that it is pointed at and beside the floor, and give each goal as a ratio."""

from __future__ import annotations

import argparse
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from workloads import FLUX, PRODUCT, PRODUCT_FLOOR, SCALE, SRUN, Suite

MTTPY = str(Path(sys.executable).with_name("mttpy"))
PEERS = ("perl", "pymtt", "reframe")
REPEAT_UNDER = 30.0  # seconds; what takes longer is timed once


class Goal(NamedTuple):
    against: str  # a peer, `best` or `floor`
    # How many times faster; against the floor, at most how many times slower. Without one, the ratio is only shown.
    ratio: float | None = None


class Work(NamedTuple):
    title: str
    suite: Suite | None
    rivals: Sequence[str]
    goals: Sequence[Goal]


ALL = (*PEERS, "floor")
FLOOD = f"yes {'x' * 99} | head -c 200M"
WORK = {
    "one": Work("1 trivial test", Suite(1), PEERS, [Goal("best")]),
    "serial": Work("2,000 trivial tests", Suite(2000), ALL, [Goal("floor"), Goal("perl", 6)]),
    "packed": Work("the same, -j auto", Suite(2000, jobs="auto"), ("pymtt", "floor"), [Goal("pymtt", 2)]),
    "script": Work("200 by script, HTML", Suite(200, through_script=True), ("perl", "floor"), [Goal("perl", 5)]),
    "scripts": Work("2,000 by script, HTML", Suite(2000, through_script=True), ("perl", "floor"), [Goal("perl")]),
    "flagship": Work("UCX's INI on stand-ins", None, ("perl",), [Goal("perl")]),
    "srun": Work("64 x sleep 1 by srun", Suite(64, "sleep 1", launch=SRUN, jobs="auto"), ALL, [Goal("floor", 1.1)]),
    "flux": Work("64 x sleep 1 by Flux", Suite(64, "sleep 1", launch=FLUX, jobs="auto"), ALL, [Goal("floor", 1.1)]),
    "flood": Work("200 MB of output", Suite(1, FLOOD), ALL, [Goal("reframe", 2.5)]),
    "product": Work("100,000 values", None, ("perl", "floor"), [Goal("perl", 3)]),
}


class Timing(NamedTuple):
    seconds: float
    megabytes: float  # the largest process


def timed(argv: Sequence[str], folder: Path, env: Mapping[str, str] | None = None) -> Timing:
    with (folder / "stdout").open("wb") as output:
        started = time.perf_counter()
        process = subprocess.Popen(argv, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{shlex.join(argv)} failed:\n{(folder / 'stdout').read_text(errors='replace')[-2000:]}")
    return Timing(seconds, usage.ru_maxrss / 1024)


def runners(name: str, work: Work, folder: Path, args: argparse.Namespace) -> dict[str, Callable[[], Timing]]:
    def command(*argv: str) -> Callable[[], Timing]:
        return lambda: timed(argv, folder)

    perl, pymtt, reframe = (shlex.split(getattr(args, peer) or "") for peer in PEERS)
    if name == "flagship":
        return {
            "mttpy": lambda: flagship(args.flagship, MTTPY, folder),
            "perl": lambda: flagship(args.flagship, perl[0], folder),
        }
    if work.suite is None:
        (folder / "mtt.ini").write_text(PRODUCT)
        ask = ("-f", "mtt.ini", "-s", "scratch", "--get-value", "MTT,value")
        return {
            "mttpy": command(MTTPY, *ask),
            "perl": command(*perl, *ask),
            "floor": command(sys.executable, "-c", PRODUCT_FLOOR),
        }
    work.suite.write(folder)
    return {
        "mttpy": command(MTTPY, "-f", "mttpy.ini", "-s", "scratch", "-j", work.suite.jobs),
        "perl": command(*perl, "-f", "mtt.ini", "-s", "scratch"),
        "pymtt": command(*pymtt, "--scratch-dir", str(folder / "scratch"), str(folder / "pymtt.ini")),
        "reframe": command(*reframe, "-c", "suite.py", "-r", "--prefix", "scratch", "--report-file", "scratch/report"),
        "floor": command(sys.executable, "floor.py"),
    }


def flagship(checker: str, client: str, folder: Path) -> Timing:
    """The checker times the client itself. Perl needs the file's launcher handed to bash, as its authors' `sh` was."""
    env = dict(os.environ)
    if client != MTTPY:
        ini = (Path(checker).parents[1] / "pipelines" / "mtt_ucx_oshmem.ini").read_text()
        env["MTT_OPT_mpi_details_oshmem__exec"] = (
            "#!/bin/bash" + ini.split("exec = <<EOF\n#!/bin/sh")[1].split("\nEOF")[0]
        )
    timing = timed([checker, client, "ofed-oshrun"], folder, env)
    return timing._replace(seconds=float(re.findall(r"differences, ([\d.]+) s", (folder / "stdout").read_text())[0]))


def compare(name: str, work: Work, folder: Path, args: argparse.Namespace) -> None:
    every = runners(name, work, folder, args)
    timings: dict[str, list[Timing]] = {who: [] for who in ("mttpy", *work.rivals) if getattr(args, who, True)}
    for _ in range(args.repeat):  # taking turns, so that a busy moment hits all alike
        for who, earlier in timings.items():
            if not earlier or earlier[0].seconds < REPEAT_UNDER:
                shutil.rmtree(folder / "scratch", ignore_errors=True)
                (folder / "output").unlink(missing_ok=True)
                (folder / "scratch").mkdir()
                earlier.append(every[who]())
    seconds = {who: statistics.median(each.seconds for each in some) for who, some in timings.items()}
    cells = [f"{seconds[who]:.2f}" if who in seconds else "" for who in ("mttpy", *PEERS, "floor")]
    if rivals := [seconds[peer] for peer in PEERS if peer in seconds]:
        seconds["best"] = min(rivals)
    verdicts = [verdict(goal, seconds) for goal in work.goals if goal.against in seconds]
    print("|", " | ".join([work.title, *cells, "; ".join(verdicts)]), "|", flush=True)


def verdict(goal: Goal, seconds: Mapping[str, float]) -> str:
    if goal.against == "floor":
        ratio = seconds["mttpy"] / seconds["floor"]
        text = f"{ratio:.2f}x the floor"
        met = goal.ratio and ratio <= goal.ratio
    else:
        ratio = seconds[goal.against] / seconds["mttpy"]
        text = f"{ratio:.1f}x {goal.against}"
        met = goal.ratio and ratio >= goal.ratio
    if goal.ratio is None:
        return text
    return f"{text} (goal {goal.ratio}: {'met' if met else 'missed'})"


def scale(folder: Path) -> None:
    """The resume is of a run that was killed after its last test."""
    (folder / "scale.ini").write_text(SCALE)
    print("\n| 100,000 tests | seconds | MB |\n|---|---|---|")
    for title, words in (
        ("check", "check -f scale.ini"),
        ("plan", "plan -f scale.ini"),
        ("plan --json", "plan -f scale.ini --json"),
        ("the run", "-f scale.ini"),
        ("results", "results"),
        ("results --json", "results --json"),
        ("resume", "-f scale.ini"),
    ):
        if title == "resume":
            journal = next(folder.glob("mtt-scratch/runs/*/journal-001.jsonl"))
            os.truncate(journal, journal.stat().st_size - 10)
        timing = timed([MTTPY, *words.split()], folder)
        print(f"| {title} | {timing.seconds:.1f} | {timing.megabytes:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", help=f"some of {', '.join(WORK)} and scale; by default all that can run")
    for peer in PEERS:
        parser.add_argument(f"--{peer}", metavar="COMMAND", help="how to start that peer")
    parser.add_argument("--flagship", metavar="PATH", help="the check-flagship program")
    parser.add_argument("--repeat", type=int, default=5, help="the median of so many runs is shown")
    args = parser.parse_args()
    unavailable = {
        "flagship": not args.flagship,
        "srun": "SLURM_JOB_ID" not in os.environ,
        "flux": "FLUX_URI" not in os.environ,
    }
    print("| Work | mttpy | Perl MTT | pymtt | ReFrame | Floor | Ratios |\n|---|---|---|---|---|---|---|")
    for name in args.work or [name for name in (*WORK, "scale") if not unavailable.get(name)]:
        with tempfile.TemporaryDirectory() as folder:
            if name == "scale":
                scale(Path(folder))
            else:
                compare(name, WORK[name], Path(folder), args)


if __name__ == "__main__":
    main()
