"""Show what this host has and lacks: programs, hardware, containers and the CI system."""

import argparse
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from mttpy.api import MttError, Scope
from mttpy.loading import open_project
from mttpy.plan.options import Options
from mttpy.plan.project import Project
from mttpy.run.listener import Listener

from .terminal import Terminal

# By group: a thing, the programs that would do, and what needs it.
_PROGRAMS = {
    "Sources and builds": (
        ("C compiler", "cc gcc clang", "builds"),
        ("make", "make", "builds"),
        ("Autotools", "autoreconf", "builds from a repository"),
        ("Git", "git", "Git sources and bisect"),
        ("bash", "bash", "most scripts, and env_importer"),
    ),
    "Stacks": (
        ("UCX", "ucx_info", "ucx_matrix.ini"),
        ("io_demo", "io_demo", "ucx_io_demo.ini"),
        ("libfabric", "fi_info", "libfabric.ini"),
        ("Bats", "bats", "libfabric.ini"),
    ),
    "Places to run": (
        ("ssh", "ssh", "the SSH wrapper and services on other hosts"),
        ("environment modules", "$LMOD_CMD $MODULES_CMD modulecmd", "env_module and the Modules wrapper"),
        ("bubblewrap", "bwrap", "the Bubblewrap wrapper"),
        ("Apptainer", "apptainer singularity", "the Apptainer wrapper"),
        ("Podman or Docker", "podman docker", "the Podman and Docker wrappers"),
        ("iproute2", "ip", "the Netns wrapper"),
    ),
    "Diagnosis and reports": (
        ("debugger", "gdb gstack", "backtraces of hung tests"),
        ("readelf", "readelf", "&needed_libraries()"),
        ("sendmail", "sendmail /usr/sbin/sendmail", "mail without an SMTP server"),
    ),
}
# The same with a value to evaluate, which is false where the thing is missing.
_PROBES = {
    "Host": (
        ("architecture", "&architecture()", ""),
        ("CPUs", "&get_processor_count()", ""),
        ("network namespaces", "&shell('unshare --net true && echo allowed')", "ucx_io_demo.ini's defaults"),
        ("CUDA driver", "&cuda_driver()", "CUDA tests"),
        ("GPUs", "&gpu_count()", "CUDA tests"),
        ("GPUDirect", "&if(&have_gpudirect(), 'loaded', '')", "RDMA from GPU memory"),
        ("RDMA interfaces", "&rdma_interfaces()", "InfiniBand and RoCE tests"),
    ),
    "CI system": (
        ("name", "&ci_system()", ""),
        ("reason", "&ci_reason()", ""),
        ("branch", "&ci_branch()", ""),
        ("tag", "&ci_tag()", ""),
    ),
}


class Finding(NamedTuple):
    group: str
    name: str
    found: str  # empty if it is missing
    needed_for: str


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="one JSON object on each line")


def main(args: argparse.Namespace, terminal: Terminal) -> int:
    with (
        tempfile.TemporaryDirectory() as scratch,
        open_project("doctor.ini", Options(scratch=scratch), Listener(), text="[MTT]\n") as project,
    ):
        findings = [*_probed(project.scope, terminal), *_programs(project)]
    group = ""
    for finding in findings:
        if args.json:
            terminal.out.write(json.dumps(finding._asdict()) + "\n")
        elif finding.found or finding.needed_for:
            if finding.group != group:
                group = finding.group
                terminal.print(group, "bold")
            if finding.found:
                terminal.print(f"{finding.name:<21}{finding.found}", "green", lead="  has    ")
            else:
                terminal.print(f"{finding.name:<21}needed for {finding.needed_for}", "dim", lead="  lacks  ")
    return 0


def _probed(scope: Scope, terminal: Terminal) -> Iterator[Finding]:
    for group, probes in _PROBES.items():
        for name, value, needed_for in probes:
            try:
                found = scope.evaluate(value)[0].text.strip()
            except MttError as error:
                terminal.warning(f"{name}: {error.message}")
                found = ""
            yield Finding(group=group, name=name, found="" if found == "0" else found, needed_for=needed_for)


def _programs(project: Project) -> Iterator[Finding]:
    launchers = [each for each in project.hooks.launchers() if each.compilers]
    schedulers = [each for each in project.hooks.schedulers() if each.submit_program]
    from_plugins = {
        "Stacks": [(each.name, " ".join(each.programs), f"testing an installed {each.name}") for each in launchers],
        "Places to run": [(each.name, each.submit_program, "mttpy submit") for each in schedulers],
    }
    for group, things in _PROGRAMS.items():
        for name, programs, needed_for in (*from_plugins.get(group, ()), *things):
            found = _first_on_path(programs.split(), project.scope.context.env)
            yield Finding(group=group, name=name, found=found, needed_for=needed_for)


def _first_on_path(programs: Sequence[str], env: Mapping[str, str]) -> str:
    """`$NAME` stands for the program that this variable names."""
    for program in programs:
        if program.startswith("$"):
            program = env.get(program[1:], "")
        if program and (path := shutil.which(program, path=env.get("PATH", os.defpath))):
            return path
    return ""
