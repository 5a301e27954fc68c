"""Time the packer on a simulated allocation, and say how full it keeps it."""

from __future__ import annotations

import argparse
import heapq
import random
import time

from mttpy.api import Host, Need
from mttpy.schedule.packer import Packer

SIZES = {2: 40, 4: 20, 16: 20, 64: 14, 256: 5, 4096: 1}  # ranks, to their share of the jobs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=4000)
    parser.add_argument("--slots", type=int, default=64)
    parser.add_argument("--jobs", type=int, default=100_000)
    args = parser.parse_args()
    chance = random.Random(1)
    ranks = chance.choices(list(SIZES), list(SIZES.values()), k=args.jobs)
    durations = [chance.uniform(1, 120) for _ in ranks]

    started = time.perf_counter()
    packer = Packer[int]([Host(f"n{number}", args.slots) for number in range(args.nodes)], args.jobs)
    for job, duration in enumerate(durations):
        packer.add(job, Need(ranks[job]), duration * chance.uniform(0.9, 1.1))  # history is never exact
    now = 0.0
    running: list[tuple[float, int]] = []  # when each job ends
    while packer or running:
        while taken := packer.take(now):
            job = taken[0]
            heapq.heappush(running, (now + durations[job], job))
        now, job = heapq.heappop(running)
        packer.release(job)
    seconds = time.perf_counter() - started

    busy = sum(count * duration for count, duration in zip(ranks, durations, strict=True))
    print(f"{args.jobs:,} jobs on {args.nodes:,} nodes: {seconds:.1f} s, {seconds / args.jobs * 1e6:.0f} µs each")
    print(f"slots in use: {busy / (now * args.nodes * args.slots):.0%}")


if __name__ == "__main__":
    main()
