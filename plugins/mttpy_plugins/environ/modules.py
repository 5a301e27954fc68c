"""Load environment modules where the command runs: inside the wrappers before this one."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from typing import Annotated

from mttpy.api import Command, Keys, hookimpl, key

WARNING = "mttpy: warning: "

# Both module systems print shell code and a useful exit status, except that Modules 3 exits with 0 and so is checked
# through LOADEDMODULES. A failed look wakes the automounter for the next. A module whose software is gone still loads,
# and the system's programs would be tested in its name. Healthy ones add some folders that are not there, so it counts
# as gone only if all its folders are empty, or if the first has no parent: the others may be those of its dependencies.
_FUNCTIONS = r"""
mtt_tool=
for mtt_try in "${LMOD_CMD-}" "${MODULES_CMD-}" modulecmd /usr/share/lmod/lmod/libexec/lmod \
    "${MODULESHOME-}/libexec/modulecmd.tcl" /usr/share/Modules/libexec/modulecmd.tcl; do
  if [ -n "$mtt_try" ] && command -v "$mtt_try" >/dev/null; then mtt_tool=$mtt_try; break; fi
done
mtt_module() { mtt_code=$("$mtt_tool" sh "$@") && eval "$mtt_code" >&2; }
mtt_loaded() { case ":${LOADEDMODULES-}" in :) false ;; esac; }
mtt_gone() (
  IFS=:; set -f; first= used=
  for folder in $PATH ${LD_LIBRARY_PATH-}; do
    case $1 in *":$folder:"*) continue ;; esac
    case $folder in /*) ;; *) continue ;; esac
    first=${first:-${folder%/}}
    [ -z "$(ls -A "$folder/" 2>/dev/null)" ] || used=yes
  done
  [ -n "$used" ] && [ -d "${first%/*}/" ] || echo "$first"
)
mtt_load() {
  mtt_before=":$PATH:${LD_LIBRARY_PATH-}:"
  mtt_find "$@" || return
  mtt_folder=$(mtt_gone "$mtt_before")
  [ -z "$mtt_folder" ] || { echo "${3}the module $1 points to $mtt_folder, which is missing or empty" >&2; return 1; }
}
mtt_find() {
  [ -n "$mtt_tool" ] || { echo "${3}cannot load $1: neither Environment Modules nor Lmod was found" >&2; return 1; }
  mtt_left=$2
  while [ "$mtt_left" -gt 1 ]; do
    mtt_module load "$1" 2>/dev/null && mtt_loaded && return
    (IFS=:; for folder in ${MODULEPATH-}; do ls "$folder/."; done) >/dev/null 2>&1
    sleep 1
    mtt_left=$((mtt_left - 1))
  done
  mtt_module load "$1" && mtt_loaded && return
  echo "${3}cannot load the module $1 (MODULEPATH=${MODULEPATH-})" >&2
  return 1
}
"""


def parse_list(text: str) -> tuple[str, ...]:
    return tuple(filter(None, re.split(r"[,\s]+", text)))


def parse_path(text: str) -> str:
    folders = [part.strip() for part in re.split(r"[:\n]", text)]
    return ":".join(folder for folder in folders if folder)


ModuleNames = Annotated[tuple[str, ...], parse_list]
ModulePath = Annotated[str, parse_path]


class ModulesKeys(Keys):
    modules: ModuleNames = key("Modules to load, in order.", default=())
    modules_optional: ModuleNames = key("Modules whose absence is only a warning.", default=())
    modules_unload: ModuleNames = key("Modules to unload first. This never fails.", default=())
    modules_path: ModulePath = key("Folders to put at the front of MODULEPATH.", default="")
    modules_tries: int = key("How often to look for a module, a second apart, for automounters.", default=5)


@hookimpl
def mtt_wrap(keys: ModulesKeys, command: Command) -> Command:
    argv = load_command(
        keys.modules, command.argv, keys.modules_tries, keys.modules_optional, keys.modules_unload, keys.modules_path
    )
    return command._replace(argv=argv)


def load_command(
    modules: Sequence[str],
    then: Sequence[str],
    tries: int,
    optional: Sequence[str] = (),
    unload: Sequence[str] = (),
    path: str = "",
) -> tuple[str, ...]:
    """A command that loads the modules and becomes `then`. It exits with 125 if it cannot."""
    lines = [_FUNCTIONS]
    if path:
        lines.append(f'export MODULEPATH={shlex.quote(path)}"${{MODULEPATH:+:$MODULEPATH}}"')
    lines += (f"mtt_module unload {shlex.quote(name)} 2>/dev/null" for name in unload)
    lines += (f"mtt_load {shlex.quote(name)} {tries} 'mttpy: ' || exit 125" for name in modules)
    lines += (f"mtt_load {shlex.quote(name)} {tries} '{WARNING}'" for name in optional)
    return ("sh", "-c", "\n".join((*lines, 'exec "$@"')), "modules", *then)
