"""Check out a branch, tag or commit from Git, Subversion or Mercurial."""

from __future__ import annotations

import contextlib
import os
from typing import Any, Literal

from mttpy.api import (
    ConfigError,
    Duration,
    Failed,
    Keys,
    MttError,
    Script,
    Source,
    Step,
    Words,
    hookimpl,
    key,
    local_path,
)

from ..http_client import password_in, proxy_choices, remote
from . import git, mercurial, subversion
from .checkout import Order

_PREFIXES = ("scm", "git", "svn", "hg", "svk", "cvs", "rcs", "sccs", "teamware")
_TOOLS = {"git": git.get, "svn": subversion.get, "mercurial": mercurial.get, "hg": mercurial.get}


def _key(help: str, *names: str, **options: Any) -> Any:
    """A key that also answers to each tool's prefix, and to its old names."""
    _own_name, *aliases = (f"{prefix}_{name}" for name in names for prefix in _PREFIXES)
    return key(help, aliases=aliases, **options)


class ScmKeys(Keys):
    scm_module: Literal["git", "svn", "mercurial", "hg"] | None = key(
        "The tool. By default Git for `git_url` or a URL that looks like Git's, Mercurial for `hg_url`, else SVN.",
        default=None,
    )
    scm_url: str = _key("The repository. A relative path starts beside the INI file.", "url")
    scm_rev: str = _key("Branch, tag, commit or revision; by default the newest.", "rev", "r", default="")
    scm_version: str = _key("Version to report; by default the revision's description.", "version", default="")
    scm_username: str = _key("User name for the server.", "username", default="")
    scm_password: str = _key("Password for the server.", "password", default="", secret=True)
    scm_password_file: str = _key("A file whose first line is that.", "password_file", default="")
    scm_retries: int = _key("Further tries after a failure.", "retries", default=0)
    scm_password_cache: bool = _key("Let Subversion store the password.", "password_cache", default=False)
    scm_shallow: bool = _key("Git: fetch one commit, without its history.", "shallow", default=False)
    scm_submodules: bool = _key("Git: check out submodules too.", "submodules", default=False)
    scm_timeout: Duration = _key("Time limit for each command.", "timeout", default=3600.0)
    scm_connect_timeout: Duration = _key("Time limit for the server's first answer.", "connect_timeout", default=60.0)
    scm_command_arguments: Words = _key("Options for the tool itself.", "command_arguments", default=())
    scm_subcommand: str = _key("Subversion: `export` (the default) or `checkout`.", "subcommand", default="")
    scm_subcommand_arguments: Words = _key("Options for the clone or export.", "subcommand_arguments", default=())
    scm_checkout: bool = _key("Old form of `scm_subcommand = checkout`.", "checkout", default=False)
    scm_export: bool = _key("Old form of `scm_subcommand = export`.", "export", default=False)
    scm_pre_copy: Script = _key("Script run before each build's copy is made.", "pre_copy", "pre_export", default="")
    scm_post_copy: Script = _key("Script run inside each build's copy.", "post_copy", "post_export", default="")
    scm_clone_all: str = _key("No effect: every branch is fetched unless `scm_shallow`.", "clone_all", default="")
    scm_delete_first: str = _key("No effect: the tree always equals the revision.", "delete_first", default="")
    scm_command: str = _key("No effect.", "command", default="")
    scm_subdir: str = key("No effect: a build starts at the top of the tree.", default="")


@hookimpl
def mtt_mpi_get(step: Step, keys: ScmKeys) -> Source:
    url_keys = [f"{prefix}_url" for prefix in _PREFIXES]
    url_key = next(name for name in url_keys if step.scope.has(name))
    for name, text in ((url_key, keys.scm_url), ("scm_rev", keys.scm_rev)):
        if text.startswith("-") or not text.isprintable():
            raise ConfigError(f"{name} cannot start with '-' or hold control characters", step.scope.origin(name))
    password = keys.scm_password or password_in(step, "scm_password_file", keys.scm_password_file)
    place = remote(step, keys.scm_url.rstrip("/"), keys.scm_username, password)
    if ":" not in place.url.partition("/")[0] and not place.url.startswith("/"):
        place = place._replace(url=str(local_path(step.scope, url_key, place.url)))
    keep_metadata = keys.scm_subcommand in ("checkout", "co") or (keys.scm_checkout and not keys.scm_export)
    order = Order(
        place=place,
        rev=keys.scm_rev,
        tool_options=keys.scm_command_arguments,
        clone_options=keys.scm_subcommand_arguments,
        connect_timeout=keys.scm_connect_timeout,
        shallow=keys.scm_shallow,
        submodules=keys.scm_submodules,
        keep_metadata=keep_metadata,
        store_password=keys.scm_password_cache,
    )
    step = step.replace(env={**step.env, **proxy_choices(step, place.url)[0]})
    step = step._replace(timeout=keys.scm_timeout if keys.scm_timeout > 0 else None)
    source = _checked_out(step, keys.scm_module or _guess_tool(url_key, place.url), order, keys.scm_retries)
    return source._replace(
        version=keys.scm_version or source.version,
        pre_copy=keys.scm_pre_copy,
        post_copy=keys.scm_post_copy,
        info={"url": place.url, "rev": keys.scm_rev, **source.info},
    )


mtt_test_get = mtt_mpi_get


def _checked_out(step: Step, tool: str, order: Order, retries: int) -> Source:
    for attempt in range(retries):
        with contextlib.suppress(Failed, OSError):
            return _TOOLS[tool](step, order)
        step.context.runner.sleep(min(2**attempt / 2, 60))
    try:
        return _TOOLS[tool](step, order)
    except OSError as error:
        raise MttError(f"cannot check out {order.place.url}: {error}") from None


def _guess_tool(url_key: str, url: str) -> str:
    if url_key in ("git_url", "hg_url", "svn_url"):
        return url_key.removesuffix("_url")
    if url.endswith(".git") or url.startswith(("git@", "git://")) or "://github.com/" in url:
        return "git"
    if os.path.exists(f"{url.removeprefix('file://')}/.git"):
        return "git"
    return "svn"
