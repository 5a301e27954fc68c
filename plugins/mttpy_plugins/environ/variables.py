"""A section's environment from environment modules and from shell files."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from pathlib import Path

from mttpy.api import Cancelled, Command, Keys, MttError, Names, Scope, hookimpl, key, tail

from .limits import SHOW, changed_limits
from .modules import WARNING, ModuleNames, ModulePath, load_command

_TIME_LIMIT = 300
_SHELL_OWN = ("_", "SHLVL", "PWD", "OLDPWD")
_LIMITS = "MTTPY_LIMITS"
_DUMP = f"{SHOW}; printf 'MTTPY_ENVIRONMENT\\0'; exec env -0"
# A file whose last line is a test that came out false has not failed; one that bash would misread has.
_IMPORT = r"""
for mtt_file; do
  set --
  if LC_ALL=C grep -qs -e $'\r$' -e $'^\xef\xbb\xbf' "$mtt_file"; then
    echo "$mtt_file has CRLF line ends or a byte order mark, which bash takes as text" >&2; exit 1
  fi
  bash -n "$mtt_file" || exit
  . "$mtt_file" >&2
done
"""


class EnvironmentKeys(Keys):
    env_module: ModuleNames = key("Environment modules to load (Environment Modules or Lmod), in order.", default=())
    env_module_optional: ModuleNames = key("Modules whose absence is only a warning.", default=())
    env_module_unload: ModuleNames = key("Modules to unload first. This never fails.", default=())
    env_module_path: ModulePath = key("Folders to put at the front of MODULEPATH.", default="")
    env_module_tries: int = key("How often to look for a module, a second apart, for automounters.", default=5)
    env_importer: Names = key("Shell files to read with bash; the variables that they export are kept.", default=())


@hookimpl
def mtt_environment(scope: Scope, keys: EnvironmentKeys) -> Mapping[str, str]:
    env = scope.context.env
    if scope.context.dry:
        return env
    if keys.env_module or keys.env_module_optional or keys.env_module_unload or keys.env_module_path:
        unload = (*keys.env_module_unload, *keys.env_module) if env.get("LOADEDMODULES") else ()
        dump = ("sh", "-c", _DUMP)
        argv = load_command(
            keys.env_module, dump, keys.env_module_tries, keys.env_module_optional, unload, keys.env_module_path
        )
        env = _environment_after(scope, argv, env, "env_module")
    if keys.env_importer:
        files = [str(scope.context.cwd / name) for name in keys.env_importer]
        env = _environment_after(scope, ("bash", "-c", _IMPORT + _DUMP, "bash", *files), env, "env_importer")
    return env


def _environment_after(scope: Scope, argv: tuple[str, ...], env: Mapping[str, str], name: str) -> dict[str, str]:
    context = scope.context
    with tempfile.TemporaryDirectory() as folder:
        errors = Path(folder, "stderr")
        cwd = context.cwd if context.cwd.is_dir() else context.scratch
        argv = ("sh", "-c", f'{SHOW}; exec "$@"', "sh", *argv)
        ended = context.runner.run(Command(argv, cwd, env, stderr=errors, timeout=_TIME_LIMIT))
        said = [line.strip() for line in tail(errors, 2000).splitlines() if line.strip()]
    if ended.cancelled:
        raise Cancelled("the run was stopped")
    shown, dumped, dump = ended.output.partition("MTTPY_ENVIRONMENT\0")
    if not (ended.ok and dumped):
        cause = "; ".join(line.removeprefix("mttpy: ") for line in reversed(said[-4:])) or ended.describe()
        raise MttError(f"{name}: {cause}", scope.origin(name))
    for line in said:
        if line.startswith(WARNING):
            context.warn(f"{scope.origin('env_module_optional')}: {line.removeprefix(WARNING)}")
    entries = [entry.partition("=") for entry in dump.split("\0") if entry]
    after = {name: value for name, _, value in entries}
    if limits := changed_limits(shown, env.get(_LIMITS, "")):
        after[_LIMITS] = limits
    # A shell sets some variables of its own, and may drop those whose names it cannot hold.
    kept = {name: value for name, value in env.items() if name in _SHELL_OWN or not name.isidentifier()}
    return {name: value for name, value in after.items() if name not in _SHELL_OWN} | kept
