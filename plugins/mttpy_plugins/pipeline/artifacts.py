"""Pack files that a step or test leaves, and unpack them in the folder of a later one."""

from __future__ import annotations

import glob
from collections.abc import Callable
from pathlib import Path

from mttpy.api import (
    PASSES,
    Cancelled,
    Failed,
    Job,
    Keys,
    MttError,
    Names,
    Result,
    Step,
    Words,
    hookimpl,
    key,
)

from ..funclets.pipeline import needed_outcome
from .common import draft_of, failed, in_test_folder, run_here, with_file

_VARIABLE = "artifacts_file"


class ArtifactKeys(Keys):
    artifacts: Words = key("Globs for what to pack from the test's folder, whether or not it passed.", default=())
    archive: Path | None = key("The .tar.gz file to pack them into. By default it lies beside the log.", default=None)
    use_artifacts: Names = key("Needed sections whose artifacts are unpacked in this one's folder first.", default=())


@hookimpl
def mtt_around_job(step: Step, keys: ArtifactKeys, job: Job, run: Callable[[Step], Result]) -> Result:
    for name in keys.use_artifacts:
        _unpack(step, name)
    result = run(step)
    if not keys.artifacts or result.status in ("skip", "cancelled"):
        return result
    step = in_test_folder(step, result)
    archive = keys.archive or step.log.with_name(f"{step.log.stem}.tar.gz")
    found = {pattern: sorted(glob.glob(pattern, root_dir=step.workdir, recursive=True)) for pattern in keys.artifacts}
    for pattern, names in found.items():
        if not names and result.status in PASSES:
            result = failed(result, f"no artifact matches {pattern} in {step.workdir}")
    if not any(found.values()):
        return result
    try:
        _pack(step, [name for names in found.values() for name in names], archive)
    except Cancelled as error:
        return failed(result, error.message, "cancelled")
    except (MttError, OSError) as error:
        return failed(result, f"cannot pack the artifacts: {error}", "error")
    result = with_file(result, "artifacts", archive)
    return result._replace(variables={**result.variables, _VARIABLE: str(archive)})


def _pack(step: Step, names: list[str], archive: Path) -> None:
    draft = draft_of(archive)
    # A folder brings its content along.
    unique = dict.fromkeys(map(Path, names))
    outermost = [name for name in unique if not any(parent in unique for parent in name.parents)]
    listed = "".join(f"{name}\0" for name in outermost)
    try:
        run_here(step, "tar", "-C", step.workdir, "-czf", draft, "--null", "--files-from=-", stdin=listed)
        draft.replace(archive)
    finally:
        draft.unlink(missing_ok=True)


def _unpack(step: Step, name: str) -> None:
    outcome = needed_outcome(step.scope, name, "step", "test run")
    if not outcome or _VARIABLE not in outcome.variables:
        raise Failed(f"'{name}' has left no artifacts")
    step.workdir.mkdir(parents=True, exist_ok=True)
    run_here(step, "tar", "-C", step.workdir, "-xzf", outcome.variables[_VARIABLE])
