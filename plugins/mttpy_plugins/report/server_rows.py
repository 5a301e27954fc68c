"""A run as the records that the results server stores."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from mttpy.api import FAILURES, Result, RunView, digest, tail

PHASES = ("mpi_install", "test_build", "test_run")

_CODES = {"fail": 0, "error": 0, "pass": 1, "flaky": 1, "xpass": 1, "skip": 2, "xfail": 2, "timeout": 3}
# The widths of the server's columns. A longer value breaks its insert.
_WIDTHS = {
    **dict.fromkeys(("local_username", "mtt_client_version"), 16),
    **dict.fromkeys(("suite_name", "resource_manager", "network"), 32),
    **dict.fromkeys(("compiler_name", "compiler_version", "mpi_name", "test_name"), 64),
    **dict.fromkeys(("hostname", "platform_name", "platform_hardware", "platform_type", "os_name", "os_version"), 128),
    **dict.fromkeys(("mpi_version", "launcher"), 128),
}
_MOST_RANKS = 2**15 - 1
_MOST_OUTPUT = 2**16
_BITNESS_64, _BITNESS_32 = 8, 4


class Row(NamedTuple):
    key: str  # the same whenever this result is reported
    phase: str
    parent: str  # the key of its install or build
    data: dict[str, Any]


def metadata(run: RunView, host: str, user: str, platform: str) -> dict[str, Any]:
    facts = {"hostname": host, "local_username": user, "platform_name": platform, "trial": int(run.info.trial)}
    return _fitted({**facts, "mtt_client_version": f"mttpy {run.info.version}"}, str)


def rows(run: RunView, output_lines: int, redact: Callable[[str], str]) -> list[Row]:
    """One for each install, build and test that came to a verdict, each after its parent."""
    maker = _Maker(run, output_lines, redact)
    for result in run.results:
        # What was skipped as a whole section, or for want of its build, was never a test.
        was_tried = result.status != "skip" or (result.phase == "test_run" and result.np is not None)
        if result.phase in PHASES and result.status in _CODES and result.parent is None and was_tried:
            maker.row(result)
    return list(maker.made.values())


class _Maker:
    def __init__(self, run: RunView, output_lines: int, redact: Callable[[str], str]) -> None:
        self._run, self._output_lines, self._redact = run, output_lines, redact
        self._stages = {result.id: result for result in run.results if result.phase != "test_run"}
        # For what never started: a time that is the same in a later run that reports these results again.
        timed = [result for result in reversed(run.results) if result.started]
        self._node_starts = {result.node: result.started for result in timed}
        self._start = timed[-1].started if timed else run.info.started
        self.made: dict[str, Row] = {}

    def row(self, result: Result) -> Row:
        started = datetime.fromtimestamp(result.started or self._node_starts.get(result.node, self._start), UTC)
        key = f"{started:%Y-%m-%d}/{digest(result.id, started.timestamp())}"
        if key not in self.made:
            above = PHASES.index(result.phase) - 1
            parent = self.row(self._behind(result, PHASES[above])) if above >= 0 else None
            data = self._common(result, started) | self._own(result, parent.data if parent else {})
            self.made[key] = Row(key, result.phase, parent.key if parent else "", _fitted(data, self._redact))
        return self.made[key]

    def _behind(self, result: Result, phase: Any) -> Result:
        """The server hangs every test on a build and every build on an install, so one that is absent is described."""
        stage = self._run.stages.get(result.node or result.id)
        found = (self._stages.get(parent) for parent in (stage.parents if stage else ()))
        matching = [each for each in found if each and each.phase == phase and each.status != "skip"]
        if phase == "mpi_install":
            matching = [each for each in matching if each.name == result.mpi]
        if matching:
            return matching[0]
        name = result.section.partition(":")[2].strip() if phase == "test_build" else result.mpi or "none"
        identity = digest(phase, name, result.mpi)
        return Result(identity, phase, "", name, "pass", "not built in this run", mpi=result.mpi, node=result.node)

    def _common(self, result: Result, started: datetime) -> dict[str, Any]:
        failed = result.status in FAILURES
        lines = tail(result.log, _MOST_OUTPUT).splitlines() if failed and self._output_lines else []
        plain_pass = "Passed" if result.phase == "test_run" else "Success"
        said = "" if result.status == "pass" else f"{result.status}: "
        return {
            "start_timestamp": f"{started:%Y-%m-%d %H:%M:%S.%f}",
            "duration": f"{result.duration:.3f} seconds",
            "test_result": _CODES[result.status],
            "result_message": (said + result.reason).removesuffix(": ") or plain_pass,
            "exit_value": result.exit_code if result.exit_code is not None else -1 if failed else 0,
            "exit_signal": result.signal or -1,
            "description": result.info.get("description", self._run.info.description),
            "merge_stdout_stderr": int("stderr" not in result.files),
            "result_stdout": "\n".join(lines[-self._output_lines :] if self._output_lines > 0 else lines),
            "result_stderr": tail(result.files.get("stderr")) if lines else "",
        }

    def _own(self, result: Result, parent: Mapping[str, Any]) -> dict[str, Any]:
        info = result.info
        compiler = {
            name: info.get(name) or parent.get(name, "unknown") for name in ("compiler_name", "compiler_version")
        }
        if result.phase == "mpi_install":
            return compiler | _platform(info) | self._mpi(result)
        if result.phase == "test_build":
            return compiler | {"suite_name": result.name}
        return {
            "test_name": result.name,
            "np": min(result.np or 0, _MOST_RANKS),
            "command": result.command,
            "launcher": info.get("launcher", ""),
            "resource_manager": info.get("resource_manager", self._run.info.allocation).lower(),
            "parameters": info.get("parameters") or " ".join(f"{axis}={item}" for axis, item in result.params.items()),
            "network": info.get("network", ""),
            **_curves(result),
        }

    def _mpi(self, install: Result) -> dict[str, Any]:
        """Named after its get, as in the other clients."""
        get = self._behind(install, "mpi_get")
        name = get.info.get("mpi_name") or (get.name if get.section else install.name)
        versions = [get.info.get("version"), install.info.get("version")]
        return {
            "mpi_name": name,
            "mpi_version": next((version for version in versions if version not in (None, "", "noop")), "unknown"),
            "configure_arguments": install.info.get("configure_arguments", ""),
        }


def _platform(info: Mapping[str, str]) -> dict[str, Any]:
    host = os.uname()
    probed = {
        "platform_hardware": host.machine,
        "platform_type": f"{host.sysname.lower()}-{host.machine}",
        "os_name": host.sysname,
        "os_version": f"{host.sysname} {host.release}",
        "endian": sys.byteorder,
    }
    labels: dict[str, Any] = {name: info.get(name) or value for name, value in probed.items()}
    return labels | {"bitness": _BITNESS_64 if sys.maxsize > 2**32 else _BITNESS_32}


def _curves(result: Result) -> dict[str, Any]:
    """The first latency curve in microseconds and the first bandwidth curve, as PostgreSQL arrays."""
    curves: dict[str, dict[int, float]] = {"latency": {}, "bandwidth": {}}
    names: dict[str, str] = {}
    for metric in result.metrics:
        kind = "latency" if metric.unit == "us" else "bandwidth" if metric.unit in ("MB/s", "Mbps", "Mb/s") else ""
        if (
            kind
            and metric.size is not None
            and metric.size < 2**31
            and names.setdefault(kind, metric.name) == metric.name
        ):
            curves[kind][metric.size] = metric.value
    sizes = sorted({size for curve in curves.values() for size in curve})
    if not sizes:
        return {}
    arrays: dict[str, list[Any]] = {f"{kind}_{which}": [] for kind in curves for which in ("min", "avg", "max")}
    arrays |= {f"{kind}_avg": [curve.get(size, "NULL") for size in sizes] for kind, curve in curves.items() if curve}
    fields = {name: "{" + ",".join(map(str, items)) + "}" for name, items in (arrays | {"message_size": sizes}).items()}
    return {"latency_bandwidth": 1, **fields}


def _fitted(data: Mapping[str, Any], redact: Callable[[str], str]) -> dict[str, Any]:
    def fit(name: str, text: str) -> str:
        return redact(text).encode(errors="replace").decode().replace("\0", "\ufffd")[: _WIDTHS.get(name)]

    return {name: fit(name, value) if isinstance(value, str) else value for name, value in data.items()}
