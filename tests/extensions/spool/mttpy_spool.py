"""A batch system of background shells, and `mttpy queue` to list its jobs. Each job is a file in $SPOOL."""

import os
import shlex
import subprocess
from pathlib import Path

from mttpy.api import Allocation, Host, JobState, Queued, Scheduler, Subcommand, hookimpl


@hookimpl
def mtt_schedulers():
    spool = Scheduler(
        name="Spool",
        job_id_variables=("SPOOL_JOB",),
        variable_prefixes=("SPOOL_",),
        submit_program="sh",
        task_variable="SPOOL_TASK",
        add_options=lambda parser: parser.add_argument("--slots", type=int, default=1),
        repro_header=lambda run, result: [f"#SPOOL --slots={result.np}"],
    )
    return [spool]


@hookimpl
def mtt_submit(job):
    if job.scheduler != "Spool":
        return None
    if job.dry_run:
        return Queued("", script=job.body)
    spool = Path(job.env["SPOOL"])
    job_id = str(9001 + len(list(spool.glob("*.job"))))
    (spool / f"{job_id}.job").write_text(job.body)
    outputs = [job.folder / f"{job_id}-{task}.out" for task in range(1, (job.tasks or 1) + 1)]
    lines = [f"until [ -e {each}.status ]; do sleep 0.05; done" for each in (*job.after_success, *job.after_end)]
    lines += [f"grep -qx 0 {each}.status || {{ echo never >{job_id}.status; exit; }}" for each in job.after_success]
    for task, output in enumerate(outputs, 1):
        run = f'cd {shlex.quote(str(job.cwd))} && SPOOL_TASK={task} sh "$SPOOL/{job_id}.job"'
        lines.append(f"({run}) >{shlex.quote(str(output))} 2>&1")
    lines.append(f"echo $? >{job_id}.new; mv {job_id}.new {job_id}.status")
    env = {**job.env, "SPOOL_JOB": job_id, "SPOOL_SLOTS": str(job.options.slots)}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run(["setsid", "--fork", "sh", "-c", "\n".join(lines)], cwd=spool, env=env, check=True, **quiet)
    return Queued(job_id, outputs=tuple(outputs))


@hookimpl
def mtt_follow(scheduler, job_id, env):
    if scheduler != "Spool":
        return None
    status = Path(env["SPOOL"], f"{job_id}.status")
    if not status.exists():
        return JobState("queued")
    if status.read_text().strip().isdecimal():
        return JobState("exited", int(status.read_text()))
    return JobState("aborted", description="NEVER STARTED")


@hookimpl
def mtt_allocation(scope):
    env = scope.context.env
    if "SPOOL_JOB" not in env:
        return None
    half = int(env["SPOOL_SLOTS"]) // 2
    return Allocation("Spool", (Host("left", half), Host("right", half)), job_id=env["SPOOL_JOB"])


@hookimpl
def mtt_subcommands():
    def configure(parser):
        parser.add_argument("--ended", action="store_true")

    def main(args, terminal):
        for job in sorted(Path(os.environ["SPOOL"]).glob("*.status" if args.ended else "*.job")):
            terminal.print(job.stem)
        return 0

    return [Subcommand("queue", "list the spooled jobs", main, configure)]
