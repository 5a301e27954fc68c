"""Funclets for pipelines: what the sections that this one needs have left, and what the CI system says."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from mttpy.api import Built, ConfigError, Install, MttError, Outcome, Scope, Source, did_you_mean, funclet

_AZURE_REASONS = {
    "IndividualCI": "push",
    "BatchedCI": "push",
    "PullRequest": "pull_request",
    "ResourceTrigger": "resource",
    "BuildCompletion": "resource",
    "Schedule": "schedule",
}
_GITHUB_REASONS = {
    "push": "push",
    "merge_group": "push",
    "pull_request": "pull_request",
    "pull_request_target": "pull_request",
    "pull_request_review": "pull_request",
    "pull_request_review_comment": "pull_request",
    "workflow_run": "resource",
    "repository_dispatch": "resource",
    "schedule": "schedule",
}


def needed_outcome(scope: Scope, name: str, *kinds: str) -> Outcome | None:
    """A needed section by its full name, or by its short one among `kinds`. A dry run may have none yet."""
    wanted = _normal(name)
    needed = {_normal(section): outcome for section, outcome in scope.context.needed.items()}
    for candidate in (wanted, *(f"{kind}:{wanted}" for kind in kinds)):
        if candidate in needed:
            return needed[candidate]
    if scope.context.dry:
        return None
    hint = did_you_mean(name, (section.partition(":")[2] for section in needed)) or "; add it to `needs`"
    raise ConfigError(f"[{scope.section}] does not wait for a section '{name}'{hint}")


def _normal(section: str) -> str:
    return ":".join(part.strip() for part in section.lower().split(":", 1))


def _folder(outcome: Outcome | None, folder: Path | None, name: str, what: str) -> str:
    if outcome is None:
        return f"<{what} of {name}>"
    if folder is None:
        raise MttError(f"'{name}' has no {what}: its status is {outcome.status}")
    return str(folder)


@funclet(needs="build", outside=True)
def install_prefix(scope: Scope, name: str) -> str:
    """The prefix of an [MPI install] that this section needs."""
    outcome = needed_outcome(scope, name, "mpi install")
    prefix = None
    if outcome and isinstance(outcome.product, Install | Source):
        prefix = outcome.product.prefix
    return _folder(outcome, prefix, name, "prefix")


@funclet(needs="build", outside=True)
def build_dir(scope: Scope, name: str) -> str:
    """The build folder of a [Test build] or [MPI install] that this section needs."""
    outcome = needed_outcome(scope, name, "test build", "mpi install")
    folder = None
    if outcome and isinstance(outcome.product, Built):
        folder = outcome.product.root
    elif outcome:
        folder = outcome.workdir
    return _folder(outcome, folder, name, "build folder")


@funclet(needs="build", outside=True)
def source_dir(scope: Scope, name: str) -> str:
    """The pristine tree of a [Test get] or [MPI get] that this section needs. Read it, but build elsewhere."""
    outcome = needed_outcome(scope, name, "test get", "mpi get")
    folder = None
    if outcome and isinstance(outcome.product, Source):
        folder = outcome.product.path
    return _folder(outcome, folder, name, "source folder")


@funclet(needs="build", outside=True)
def step_dir(scope: Scope, name: str) -> str:
    """The folder of a [Step] that this section needs."""
    outcome = needed_outcome(scope, name, "step")
    return _folder(outcome, outcome.workdir if outcome else None, name, "folder")


@funclet(needs="build")
def section_status(scope: Scope, name: str) -> str:
    """How a section that this one needs has ended, such as `pass`, `fail` or `skip`."""
    outcome = needed_outcome(scope, name, "step", "test run", "test build", "mpi install", "test get", "mpi get")
    return outcome.status if outcome else ""


def _system(env: Mapping[str, str]) -> str:
    if env.get("TF_BUILD"):
        return "azure"
    if env.get("GITHUB_ACTIONS") == "true":
        return "github"
    if env.get("JENKINS_URL") or env.get("BUILD_TAG", "").startswith("jenkins-"):  # a site need not set its URL
        return "jenkins"
    if env.get("AGENT_ID"):  # last, since other systems have agents too
        return "azure"
    return ""


def _first(scope: Scope, **variables: str) -> str:
    """The first that is set among the variables named for this CI system."""
    env = scope.context.env
    for name in variables.get(_system(env), "").split():
        if env.get(name):
            return env[name]
    return ""


@funclet()
def ci_system(scope: Scope) -> str:
    """`azure`, `github` or `jenkins`; empty elsewhere."""
    return _system(scope.context.env)


@funclet(outside=True)
def ci_tag(scope: Scope) -> str:
    """The tag that the CI system is building, or nothing."""
    ref = _first(scope, azure="BUILD_SOURCEBRANCH", github="GITHUB_REF", jenkins="GIT_BRANCH")
    if ref.startswith("refs/tags/"):
        return ref.removeprefix("refs/tags/")
    return _first(scope, jenkins="TAG_NAME")


@funclet(outside=True)
def ci_branch(scope: Scope) -> str:
    """The branch that the CI system is building. Nothing for a tag or a pull request, whose author names the branch."""
    if ci_tag.function(scope) or ci_reason.function(scope) == "pull_request":
        return ""
    ref = _first(scope, azure="BUILD_SOURCEBRANCH", github="GITHUB_REF", jenkins="BRANCH_NAME GIT_BRANCH")
    if ref.startswith("refs/pull/"):  # built again by hand
        return ""
    return re.sub(r"^(refs/heads/|(refs/remotes/)?origin/)", "", ref)


@funclet(outside=True)
def ci_target_branch(scope: Scope) -> str:
    """The branch that a pull request would be merged into, or nothing."""
    ref = _first(
        scope,
        azure="SYSTEM_PULLREQUEST_TARGETBRANCH",
        github="GITHUB_BASE_REF",
        jenkins="CHANGE_TARGET ghprbTargetBranch",
    )
    return ref.removeprefix("refs/heads/")


@funclet()
def ci_reason(scope: Scope) -> str:
    """Why the CI system is building: `push`, `pull_request`, `resource`, `schedule` or `manual`; empty elsewhere."""
    env = scope.context.env
    system = _system(env)
    if system == "azure":
        return _AZURE_REASONS.get(env.get("BUILD_REASON", ""), "manual")
    if system == "github":
        return _GITHUB_REASONS.get(env.get("GITHUB_EVENT_NAME", ""), "manual")
    if system == "jenkins":
        return "pull_request" if _first(scope, jenkins="CHANGE_ID ghprbPullId") else "push"
    return ""


@funclet(outside=True)
def ci_build_id(scope: Scope) -> str:
    """The CI system's number for this build, or nothing."""
    return _first(scope, azure="BUILD_BUILDID", github="GITHUB_RUN_ID", jenkins="BUILD_NUMBER")


@funclet(outside=True)
def ci_requester(scope: Scope) -> str:
    """The mail address of whoever asked for this build, where the CI system tells it."""
    return _first(scope, azure="BUILD_REQUESTEDFOREMAIL", jenkins="BUILD_USER_EMAIL CHANGE_AUTHOR_EMAIL")


def _git_log(scope: Scope, field: str, folder: str, commits: str) -> list[str]:
    checkout = folder or _first(scope, azure="BUILD_SOURCESDIRECTORY", github="GITHUB_WORKSPACE", jenkins="WORKSPACE")
    argv = ("git", "-C", checkout or ".", "log", f"--format={field}", "--end-of-options", commits, "--")
    ended = scope.context.runner.query(*argv, env=scope.context.env, cwd=scope.context.cwd)
    if not ended.ok:
        where = checkout or scope.context.cwd
        raise MttError(f"git cannot list {commits} in {where} ({ended.describe()}); is the clone deep enough?")
    return ended.output.split("\n")[:-1]


@funclet()
def release_gate(scope: Scope, prefix: str, folder: str = "", commits: str = "HEAD^..HEAD") -> int:
    """1 for a push or a resource trigger, and for a pull request in which a commit's title starts with `prefix`.

    `folder` is by default the CI system's checkout, in which a pull request is a merge commit.
    """
    reason = ci_reason.function(scope)
    if reason == "pull_request":
        return int(any(title.startswith(prefix) for title in _git_log(scope, "%s", folder, commits)))
    return int(reason in ("push", "resource"))


@funclet(outside=True)
def commit_authors(scope: Scope, folder: str = "", commits: str = "HEAD^..HEAD") -> str:
    """The mail addresses of the authors of some commits, between commas. The defaults are those of `release_gate`."""
    addresses = _git_log(scope, "%aE", folder, commits)
    return ", ".join(sorted({address for address in addresses if re.fullmatch(r"\w[\w.+-]*@[\w.-]+", address)}))
