"""A run as the records that the results server stores."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from mttpy.api import FAILURES, Result, RunView, digest, tail

PHASES = ("mpi_install", "test_build", "test_run")

_CODES = {"fail": 0, "error": 0, "pass": 1, "flaky": 1, "xpass": 1, "skip": 2, "xfail": 2, "timeout": 3}
# The widths of the server's columns. A longer value breaks its insert.
WIDTHS = {
    **dict.fromkeys(("local_username", "mtt_client_version"), 16),
    **dict.fromkeys(("suite_name", "resource_manager", "network"), 32),
    **dict.fromkeys(("compiler_name", "compiler_version", "mpi_name", "test_name"), 64),
    **dict.fromkeys(("hostname", "platform_name", "platform_hardware", "platform_type", "os_name", "os_version"), 128),
    **dict.fromkeys(("mpi_version", "launcher"), 128),
}
_MOST_RANKS = 2**15 - 1
_MOST_OUTPUT = 2**16
_BITNESS = 8 if sys.maxsize > 2**32 else 4  # the server's codes for 64 and 32 bits
_CURVE_KINDS = {"us": "latency", "MB/s": "bandwidth", "Mbps": "bandwidth", "Mb/s": "bandwidth"}  # by unit


class Row(NamedTuple):
    key: str  # the same whenever this result is reported
    phase: str
    parent: str  # the key of its install or build
    data: dict[str, Any]


def metadata(run: RunView, host: str, user: str, platform: str) -> dict[str, Any]:
    facts = {"hostname": host, "local_username": user, "platform_name": platform, "trial": int(run.info.trial)}
    return _storable({**facts, "mtt_client_version": f"mttpy {run.info.version}"})


def rows(run: RunView, output_lines: int) -> list[Row]:
    """One for each install, build and test that came to a verdict, each after its parent."""
    maker = _Maker(run, output_lines)
    for result in run.results:
        # What was skipped as a whole section, or for want of its build, was never a test.
        was_tried = result.status != "skip" or (result.phase == "test_run" and result.np is not None)
        if result.phase in PHASES and result.status in _CODES and result.parent is None and was_tried:
            maker.row(result)
    return list(maker.made.values())


class _Maker:
    def __init__(self, run: RunView, output_lines: int) -> None:
        self._run = run
        self._output_lines = output_lines
        self._stages = {result.id: result for result in run.results if result.phase != "test_run"}
        # For what never started: a time that is the same in a later run that reports these results again.
        timed = [result for result in reversed(run.results) if result.started]
        self._node_starts = {result.node: result.started for result in timed}
        self._start = timed[-1].started if timed else run.info.started
        self.made: dict[str, Row] = {}

    def row(self, result: Result) -> Row:
        started = datetime.fromtimestamp(result.started or self._node_starts.get(result.node, self._start), UTC)
        key = f"{started:%Y-%m-%d}/{digest(result.id, started.timestamp())}"
        if key in self.made:
            return self.made[key]
        parent_key = ""
        parent_data = {}
        if result.phase != PHASES[0]:
            above = PHASES[PHASES.index(result.phase) - 1]
            parent = self.row(self._ancestor(result, above))
            parent_key = parent.key
            parent_data = parent.data
        data = self._common(result, started) | self._output(result) | self._own(result, parent_data)
        self.made[key] = Row(key=key, phase=result.phase, parent=parent_key, data=_storable(data))
        return self.made[key]

    def _ancestor(self, result: Result, phase: Any) -> Result:
        """The server hangs every test on a build and every build on an install, so one that is absent is described."""
        stage = self._run.stages.get(result.node or result.id)
        parents = stage.parents if stage else ()
        for parent in parents:
            found = self._stages.get(parent)
            if not found or found.phase != phase or found.status == "skip":
                continue
            if phase != "mpi_install" or found.name == result.mpi:
                return found
        name = result.mpi or "none"
        if phase == "test_build":
            name = result.section.partition(":")[2].strip()
        return Result(
            id=digest(phase, name, result.mpi),
            phase=phase,
            section="",
            name=name,
            status="pass",
            reason="not built in this run",
            mpi=result.mpi,
            node=result.node,
        )

    def _common(self, result: Result, started: datetime) -> dict[str, Any]:
        return {
            "start_timestamp": f"{started:%Y-%m-%d %H:%M:%S.%f}",
            "duration": f"{result.duration:.3f} seconds",
            "test_result": _CODES[result.status],
            "result_message": _message(result),
            "exit_value": _exit_value(result),
            "exit_signal": result.signal or -1,
            "description": result.info.get("description", self._run.info.description),
            "merge_stdout_stderr": int("stderr" not in result.files),
        }

    def _output(self, result: Result) -> dict[str, str]:
        """Only a failure's is sent. A negative number of lines means all."""
        lines = []
        if result.status in FAILURES and self._output_lines:
            lines = tail(result.log, _MOST_OUTPUT).splitlines()
        if not lines:
            return {"result_stdout": "", "result_stderr": ""}
        if self._output_lines > 0:
            lines = lines[-self._output_lines :]
        return {"result_stdout": "\n".join(lines), "result_stderr": tail(result.files.get("stderr"))}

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
        get = self._ancestor(install, "mpi_get")
        name = get.info.get("mpi_name") or (get.name if get.section else install.name)
        versions = [get.info.get("version"), install.info.get("version")]
        return {
            "mpi_name": name,
            "mpi_version": next((version for version in versions if version not in (None, "", "noop")), "unknown"),
            "configure_arguments": install.info.get("configure_arguments", ""),
        }


def _message(result: Result) -> str:
    if result.status != "pass":
        return f"{result.status}: {result.reason}".removesuffix(": ")
    if result.reason:
        return result.reason.removesuffix(": ")
    return "Passed" if result.phase == "test_run" else "Success"


def _exit_value(result: Result) -> int:
    if result.exit_code is not None:
        return result.exit_code
    if result.status in FAILURES:
        return -1
    return 0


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
    return labels | {"bitness": _BITNESS}


def _curves(result: Result) -> dict[str, Any]:
    """The first latency curve in microseconds and the first bandwidth curve, as PostgreSQL arrays."""
    curves: dict[str, dict[int, float]] = {"latency": {}, "bandwidth": {}}
    names: dict[str, str] = {}
    for metric in result.metrics:
        kind = _CURVE_KINDS.get(metric.unit)
        if kind is None or metric.size is None or metric.size >= 2**31:
            continue
        first_name = names.setdefault(kind, metric.name)
        if metric.name == first_name:
            curves[kind][metric.size] = metric.value
    sizes = sorted({size for curve in curves.values() for size in curve})
    if not sizes:
        return {}
    fields: dict[str, Any] = {"latency_bandwidth": 1}
    for kind, curve in curves.items():
        for which in ("min", "avg", "max"):
            fields[f"{kind}_{which}"] = _array([])
        if curve:
            fields[f"{kind}_avg"] = _array([curve.get(size, "NULL") for size in sizes])
    fields["message_size"] = _array(sizes)
    return fields


def _array(items: list[Any]) -> str:
    return "{" + ",".join(map(str, items)) + "}"


def _storable(data: Mapping[str, Any]) -> dict[str, Any]:
    """Without the characters that the server's database refuses."""
    clean = dict(data)
    for name, value in data.items():
        if isinstance(value, str):
            clean[name] = value.encode(errors="replace").decode().replace("\0", "\ufffd")
    return clean
