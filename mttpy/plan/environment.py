"""A section's environment: layers of keys on top of mttpy's own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from mttpy.api import Install, Outcome, Scope
from mttpy.extensions.registry import Registry
from mttpy.process.secrets import secrets_in

from .keys import EnvironmentKeys

ABSENT = "absent"  # beside an install: programs that fail, in place of those that only another MPI has
LIMITS = "MTTPY_LIMITS"  # options for `prlimit`: an environment feature hands on resource limits in this variable


def layered(scope: Scope, sections: Sequence[str], installs: Sequence[Outcome], registry: Registry) -> Scope:
    """Environment modules come first, so that none can put another MPI ahead of the one under test."""
    for section in sections:
        for feature in registry.features(scope.at(section), "mtt_environment"):
            imported = dict(feature(scope=scope.at(section)))
            _learn_secrets(scope, dict(imported.items() - scope.context.env.items()))
            scope = scope.replace(env=imported)
    env = dict(scope.context.env)
    for outcome in installs:
        if isinstance(outcome.product, Install) and (prefix := outcome.product.prefix):
            if outcome.workdir and (outcome.workdir / ABSENT).is_dir():
                _join(env, "PATH", str(outcome.workdir / ABSENT), front=True)
            _join(env, "PATH", f"{prefix}/bin", front=True)
            if (prefix / "lib64").is_dir() and prefix.name != "usr":
                _join(env, "LD_LIBRARY_PATH", f"{prefix}/lib64", front=True)
            _join(env, "LD_LIBRARY_PATH", f"{prefix}/lib", front=True)
    scope = scope.replace(env=env)
    for section in sections:
        scope = scope.replace(env=edited(scope.at(section)))
    return scope


def edited(scope: Scope) -> Mapping[str, str]:
    """The environment after the section's `setenv`, `unsetenv`, `prepend_path` and `append_path`."""
    keys = scope.bind(EnvironmentKeys)
    env = dict(scope.context.env)
    for name, value in _pairs(keys.setenv):
        env[name] = value
        _learn_secrets(scope, {name: value})
    for name in " ".join(keys.unsetenv).split():
        env.pop(name, None)
    for name, folder in reversed(_pairs(keys.prepend_path)):
        _join(env, name, folder, front=True)
    for name, folder in _pairs(keys.append_path):
        _join(env, name, folder, front=False)
    return env


def difference(env: Mapping[str, str], base: Mapping[str, str]) -> dict[str, str | None]:
    changed: dict[str, str | None] = {name: value for name, value in env.items() if base.get(name) != value}
    return changed | dict.fromkeys(sorted(base.keys() - env.keys()))


def _learn_secrets(scope: Scope, variables: Mapping[str, str]) -> None:
    for secret in secrets_in(variables):
        scope.context.runner.add_secret(secret)


def _pairs(lines: Sequence[str]) -> list[tuple[str, str]]:
    return [(words[0], "".join(words[1:])) for words in (line.split(None, 1) for line in lines)]


def _join(env: dict[str, str], name: str, folder: str, front: bool) -> None:
    """Never leaves an empty element, which would stand for the working folder."""
    parts = [env.get(name, ""), folder]
    if front:
        parts.reverse()
    env[name] = ":".join(filter(None, parts))
