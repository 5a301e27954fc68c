"""Time `mttpy report --html` on a large made-up run with a history, and opening the page in Chromium."""

from __future__ import annotations

import argparse
import itertools
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from playwright.sync_api import sync_playwright

from mttpy.api import Metric, Result, RunInfo, digest
from mttpy.store.history import History
from mttpy.store.journal import Fold, Journal
from mttpy.store.scratch import new_run_folder

MTTPY = Path(sys.executable).with_name("mttpy")
CRASH = Path(__file__).parents[1] / "tests/samples/osu_oshm_atomics_abort.stderr.txt"
STARTED = 1735689600.0
HOSTS = dict.fromkeys(("n1", "n2", "n3", "n4"), 2)
SCRIPT = "".join(f"export SETTING_{number}=the same for every test\n" for number in range(40))


def results(count: int, folder: Path) -> Iterator[Result]:
    """One transport of five fails, and 1% of the rest. Each has a log and a script; one in 25 has a curve."""
    chance = random.Random(1)
    crash = CRASH.read_text()
    variants = itertools.product(range(count // 50), (2, 4), "abcde", "vwxyz")
    for place, (program, np, tls, heap) in enumerate(variants):
        failed = tls == "a" or chance.random() < 0.01
        log = folder / f"{place}.log"
        if failed:
            log.write_text(crash.replace("18245", str(place)))
        else:
            log.write_text("ok\n" * 50)
        sizes = [2**power for power in range(20)] if place % 25 == 7 else []
        yield Result(
            id=digest(place),
            phase="test_run",
            section="Test run: suite",
            name=f"t{program}",
            status="fail" if failed else "pass",
            reason="exit status 1" if failed else "",
            exit_code=int(failed),
            np=np,
            params={"tls": tls, "heap": heap},
            command=f"{SCRIPT}mpirun -np {np} t{program} {tls} {heap}",
            started=STARTED + place / 4,
            duration=0.9,
            log=str(log),
            metrics=tuple(Metric("latency", 1 + size * chance.random(), "us", size, "lower") for size in sizes),
            hosts={chance.choice(list(HOSTS)): 1},
        )


def make_scratch(scratch: Path, count: int, earlier: int) -> None:
    fold = Fold(new_run_folder(scratch))
    journal = Journal(fold, RunInfo("now", STARTED, "nightly.ini", scratch=str(scratch), hosts=HOSTS))
    for result in results(count, fold.folder):
        journal.add_result(result)
    journal.end("finished", "")
    journal.close()
    run = fold.view()
    for number in range(earlier):
        History(scratch / "history").add(run._replace(info=run.info._replace(id=f"earlier-{number:03}")))


def time_writing(scratch: Path) -> tuple[float, float, float]:
    """Seconds, seconds of CPU and megabytes of memory."""
    began = time.monotonic()
    process = subprocess.Popen([MTTPY, "report", "-s", scratch], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("mttpy report failed")
    return time.monotonic() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def time_opening(path: Path) -> tuple[float, float]:
    """Seconds until a search has been answered, and then until a result is open."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        began = time.monotonic()
        page.goto(path.as_uri())
        page.fill("#search", "t0 heap=w")
        page.wait_for_selector("#shown >> text=10 of")
        usable = time.monotonic()
        page.click("#list tbody button")
        page.wait_for_selector("dialog .log")
        return usable - began, time.monotonic() - usable


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=int, default=50_000)
    parser.add_argument("--earlier", type=int, default=30, help="runs in the history")
    parser.add_argument("--repeat", type=int, default=3, help="the median of so many is shown")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        with ProcessPoolExecutor(1) as apart:  # or its memory would count as that of mttpy, our next child
            apart.submit(make_scratch, page.parent, args.results, args.earlier).result()
        times = [(*time_writing(page.parent), *time_opening(page)) for _ in range(args.repeat)]
        seconds, cpu, memory, usable, opened = map(statistics.median, zip(*times, strict=True))
        print(f"{args.results:,} results, {args.earlier} earlier runs: a page of {page.stat().st_size / 2**20:.0f} MB")
        print(f"written in {seconds:.1f} s (goal 5 s), with {cpu:.1f} s of CPU and {memory:.0f} MB")
        print(f"usable in {usable:.1f} s (goal 2 s); the first result opens in {opened:.1f} s more")


if __name__ == "__main__":
    main()
