"""Git: one repository that is updated in place, fed from the server or from a mirror in the cache."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from mttpy.api import Failed, Source, Step, TimedOut, did_you_mean, plain, remove_tree, write_atomically

from .cache import exclusive, kept
from .checkout import Order, changing, explaining_failures
from .trees import level_times, read_mark

_BRANCHES = "refs/remotes/origin/"
_TAGS = "refs/tags/"
_ASKED = "refs/mttpy/asked"  # the default branch, or a ref or commit that no branch or tag holds
_WITH_SUBMODULES = " with submodules"
# Set when mttpy is started by a git hook; they would aim every command at that repository.
_FOREIGN = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_NAMESPACE", "GIT_SHALLOW_FILE"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_GRAFT_FILE"),
)
_SHA256_DIGITS = 64
_HELPER = '!f() { printf "username=%s\\npassword=%s\\n" "$MTTPY_SCM_USERNAME" "$MTTPY_SCM_PASSWORD"; }; f'


class Repository(NamedTuple):
    step: Step
    order: Order
    path: Path

    def git(self, *words: str) -> str:
        ceiling = {"GIT_CEILING_DIRECTORIES": str(self.path.parent)}
        return self.step.output("git", *self.order.tool_options, *words, cwd=self.path, env=ceiling)

    def with_variables(self, **variables: str) -> Repository:
        return self._replace(step=self.step.replace(env={**self.step.env, **variables}))

    def fetch(self, url: str, refspecs: Sequence[str], *options: str) -> None:
        self.git("fetch", "--quiet", "--force", "--no-tags", "--no-recurse-submodules", *options, "--", url, *refspecs)

    def commit(self, name: str) -> str:
        """The commit's hash; nothing if there is no such commit."""
        try:
            return self.git("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")
        except Failed as failure:
            if failure.exit_code == 1:
                return ""
            raise


def get(step: Step, order: Order) -> Source:
    order = _with_clone_options(step, order)
    step = step.replace(env=_environment(step, order))
    tree = Repository(step, order, step.workdir / "git" / order.name)
    with explaining_failures(step, order, r"^(?:fatal|error): (.*)"):
        offered = _offered_refs(tree)
        tree = tree.with_variables(GIT_DEFAULT_HASH=_hash_function(offered.values()))
        with changing(tree.path):
            _initialise(tree)
            commit = _update(tree, offered)
            seconds, _, title = tree.git("log", "-1", "--no-show-signature", "--format=%ct %s", commit).partition(" ")
            branch = order.rev if f"refs/heads/{order.rev}" in offered else ""
            _check_out(tree, commit, branch, float(seconds))
        version = tree.git("describe", "--tags", "--always", "--abbrev=10", commit)
    info = {"commit": commit, "title": plain(title), "repository": str(tree.path)}
    identity = commit
    if order.submodules:
        identity += "+submodules"
    return Source(path=tree.path, identity=identity, version=version, changed=float(seconds), info=info)


def _split_at_equals(options: Sequence[str]) -> Iterator[str]:
    """`--depth=1` gives the same two words as `--depth 1`."""
    for word in options:
        if word.startswith("--"):
            yield from word.split("=", 1)
        else:
            yield word


def _with_clone_options(step: Step, order: Order) -> Order:
    """Read the options that sites give `git clone`, since the repository is fetched into and not cloned."""
    words = _split_at_equals(order.clone_options)
    for word in words:
        if word in ("--recursive", "--recurse-submodules"):
            order = order._replace(submodules=True)
        elif word in ("-b", "--branch"):
            order = order._replace(rev=order.rev or next(words, "").lstrip("-"))
        elif word == "--depth":
            order = order._replace(shallow=next(words, "") == "1")
        elif word in ("-c", "--config"):
            order = order._replace(tool_options=(*order.tool_options, "-c", next(words, "")))
        elif word not in ("-q", "--quiet", "--single-branch", "--no-single-branch"):
            step.notes.append(f"scm_subcommand_arguments: {word} is not used")
    return order


def _environment(step: Step, order: Order) -> dict[str, str]:
    """No prompts, no work left in the background, and the login only in variables, for its own server."""
    env = {name: value for name, value in step.env.items() if name not in (*_FOREIGN, "SSH_ASKPASS")}
    env |= {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never", "SSH_ASKPASS_REQUIRE": "never"}
    env = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "300"} | env
    settings = [("gc.autoDetach", "false"), ("maintenance.autoDetach", "false"), ("core.fsmonitor", "false")]
    place = order.place
    if place.username or place.password:
        server = "credential.{}://{}".format(*urlsplit(place.url))
        env |= {"MTTPY_SCM_USERNAME": place.username, "MTTPY_SCM_PASSWORD": place.password}
        # The user's own helpers would store a password that is given, and may know one that is not.
        if place.password:
            settings.append(("credential.helper", ""))
        else:
            settings.append((f"{server}.username", place.username))
        settings.append((f"{server}.helper", _HELPER))
    for number, (name, value) in enumerate(settings, int(env.get("GIT_CONFIG_COUNT") or 0)):
        env |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
        env["GIT_CONFIG_COUNT"] = str(number + 1)
    return env


def _offered_refs(tree: Repository) -> dict[str, str]:
    """The hash of each branch and tag. `--heads` is the old name of `--branches`, which needs Git 2.46."""
    outside = tree._replace(step=tree.order.with_connect_timeout(tree.step), path=tree.step.workdir)
    listing = outside.git("ls-remote", "--heads", "--tags", "--refs", "--", tree.order.place.url)
    return {ref: commit for commit, ref in re.findall(r"^(\w+)\t(.+)$", listing, re.MULTILINE)}


def _hash_function(hashes: Collection[str]) -> str:
    """A repository can fetch only from one with the same, whatever is the default of this Git or this user."""
    if any(len(each) == _SHA256_DIGITS for each in hashes):
        return "sha256"
    return "sha1"


def _initialise(tree: Repository) -> None:
    url = tree.order.place.url
    mark = tree.path / ".git" / "mttpy-url"
    if read_mark(mark) != url:
        remove_tree(tree.path)
        tree.path.mkdir()
        tree.git("init", "--quiet", "--template=")
        tree.git("remote", "add", "--", "origin", url)
        write_atomically(mark, url)


def _update(tree: Repository, offered: Collection[str]) -> str:
    """Bring the wanted commit into the repository, and return its hash."""
    step = tree.step
    order = tree.order
    named = next((ref for ref in (f"refs/heads/{order.rev}", _TAGS + order.rev) if ref in offered), "")
    if order.shallow and (named or not order.rev):
        refspecs = [f"+{named or 'HEAD'}:{_ASKED}"]
        if named.startswith(_TAGS):
            refspecs.append(f"+{named}:{named}")
        tree.fetch(order.place.url, refspecs, "--depth=1")
        return tree.commit(_ASKED)
    deepen = ["--unshallow"] if (tree.path / ".git" / "shallow").exists() else []
    if step.context.cache is None:
        return _fetch_history(tree, named, offered, deepen)
    mirror = tree._replace(path=kept(step, "git", order.place.url))
    mirror = mirror.with_variables(GIT_DIR=str(mirror.path))  # `safe.bareRepository` may keep Git from finding it
    with exclusive(step, mirror.path), changing(mirror.path):
        mirror.git("init", "--quiet", "--bare", "--template=")
        commit = _fetch_history(mirror, named, offered, [])
        mirror.git("update-ref", _ASKED, commit)
        refspecs = [f"+{refs}:{refs}" for refs in (_BRANCHES + "*", _TAGS + "*", _ASKED)]
        tree.fetch(str(mirror.path), refspecs, "--prune", "--update-shallow", *deepen)
    return commit


def _fetch_history(repository: Repository, named: str, offered: Collection[str], options: list[str]) -> str:
    url = repository.order.place.url
    rev = repository.order.rev
    everything = [f"+refs/heads/*:{_BRANCHES}*", f"+{_TAGS}*:{_TAGS}*"]
    options = ["--prune", "--update-shallow", *options]
    if named or rev in ("", "HEAD"):
        repository.fetch(url, [*everything, f"+{named or 'HEAD'}:{_ASKED}"], *options)
        return repository.commit(_ASKED)
    repository.fetch(url, everything, *options)
    names = [_BRANCHES + rev.removeprefix("origin/"), _TAGS + rev]
    # A bare name is tried only for a hash: the repository's own branches may be out of date.
    if re.fullmatch(r"[0-9a-fA-F]{4,}(?:[~^]\d*)*", rev):
        names.append(rev)
    for name in names:
        if commit := repository.commit(name):
            return commit
    try:
        if re.fullmatch(r"[\w./@-]+", rev):  # such as pull/12/head
            repository.fetch(url, [f"+{rev}:{_ASKED}"])
            return repository.commit(_ASKED)
    except TimedOut:
        raise
    except Failed:
        pass
    hint = did_you_mean(rev, (ref.split("/", 2)[2] for ref in offered))
    raise Failed(f"there is no branch, tag or commit '{rev}'{hint}", 0)


def _check_out(tree: Repository, commit: str, branch: str, moment: float) -> None:
    mark = tree.path / ".git" / "mttpy-checkout"
    wanted = f"{commit} {branch}"
    if tree.order.submodules:
        wanted += _WITH_SUBMODULES
    before = read_mark(mark)
    if before == wanted:
        return
    write_atomically(mark, "unfinished")
    if before.endswith(_WITH_SUBMODULES):
        tree.git("submodule", "--quiet", "deinit", "--all", "--force")
    if branch:
        tree.git("checkout", "--quiet", "--force", "-B", branch, commit, "--")
    else:
        tree.git("checkout", "--quiet", "--force", "--detach", commit, "--")
    if before:
        tree.git("clean", "-ffdxq")
    if tree.order.submodules:
        tree.git("submodule", "--quiet", "update", "--init", "--recursive", "--force")
    level_times(tree.path, moment)
    write_atomically(mark, wanted)
