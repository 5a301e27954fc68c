"""Funclets that say what this host has. `root` stands in for `/`, to look at a copy of /proc and /sys."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from mttpy.api import MttError, Scope, funclet

# The older and newer peer-memory drivers.
_GPUDIRECT = (
    "sys/kernel/mm/memory_peers/nv_mem/version",
    "sys/module/nvidia_peermem",
    "sys/module/nv_peer_mem",
)


def _read(path: Path) -> str:
    """Files of /proc and /sys may be missing, or refuse to be read, as an empty GID slot does."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def _ask(scope: Scope, *argv: str) -> str:
    ended = scope.context.runner.query(*argv, env={**scope.context.env, "LC_ALL": "C"}, cwd=scope.context.cwd)
    return ended.output if ended.ok else ""


@funclet(outside=True)
def cuda_driver(root: str = "/") -> str:
    """The version of the loaded NVIDIA driver, or nothing."""
    version = re.search(r"\s(\d+\.\d+(?:\.\d+)?)\s", _read(Path(root, "proc/driver/nvidia/version")))
    return version[1] if version else ""


@funclet()
def gpu_count(scope: Scope) -> int:
    """How many GPUs `nvidia-smi -L` lists."""
    return len(re.findall(r"^GPU \d+:", _ask(scope, "nvidia-smi", "-L"), re.MULTILINE))


@funclet()
def have_gpudirect(root: str = "/") -> int:
    """Is a GPUDirect RDMA driver loaded?"""
    return int(any(Path(root, path).exists() for path in _GPUDIRECT))


def _rdma_ports(root: str) -> Iterator[tuple[str, Path]]:
    """Each network interface with the folder of its RDMA port."""
    for port in sorted(Path(root, "sys/class/infiniband").glob("*/ports/*")):
        for name in sorted(_roce_interfaces(port) or _ipoib_interfaces(port)):
            yield name, port


def _roce_interfaces(port: Path) -> set[str]:
    """RoCE names its interfaces, which may be bonds or VLANs, in the GID table."""
    return {_read(slot) for slot in port.glob("gid_attrs/ndevs/*")} - {""}


def _ipoib_interfaces(port: Path) -> set[str]:
    names = set()
    for interface in port.parents[1].glob("device/net/*"):
        index = max(int(_read(interface / name) or "0", 0) for name in ("dev_port", "dev_id"))
        if str(index + 1) == port.name:  # IPoIB counts ports from 0
            names.add(interface.name)
    return names


@funclet(outside=True)
def rdma_interfaces(root: str = "/") -> str:
    """The network interfaces that are up and whose RDMA port is active and has a GID, between commas."""
    usable = {
        name
        for name, port in _rdma_ports(root)
        if "ACTIVE" in _read(port / "state")
        and _read(port / "gids/0").strip("0:")
        and _read(Path(root, "sys/class/net", name, "operstate")) == "up"
    }
    return ",".join(sorted(usable))


@funclet(outside=True)
def rdma_device(interface: str, root: str = "/") -> str:
    """The `device:port` of a network interface, as `UCX_NET_DEVICES` wants it, or nothing."""
    for name, port in _rdma_ports(root):
        if name == interface:
            return f"{port.parents[1].name}:{port.name}"
    return ""


@funclet(outside=True)
def interface_address(interface: str) -> str:
    """The first IPv4 address of a network interface, or nothing."""
    import socket

    import psutil

    addresses = psutil.net_if_addrs().get(interface, ())
    return next((address.address for address in addresses if address.family == socket.AF_INET), "")


@funclet()
def architecture() -> str:
    """The processor's architecture as `uname -m` gives it, but `amd64` for `x86_64`."""
    return os.uname().machine.replace("x86_64", "amd64")


@funclet(outside=True)
def needed_libraries(scope: Scope, file: str, pattern: str = "") -> str:
    """The libraries that a program or library names as needed, between spaces; only those that match `pattern`."""
    dynamic = _ask(scope, "readelf", "--dynamic", "--", file)
    if not dynamic and not scope.context.dry:
        raise MttError(f"readelf cannot read {file}")
    return " ".join(name for name in re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic) if re.search(pattern, name))


@funclet()
def needed_library_count(scope: Scope, file: str, pattern: str = "") -> int:
    """How many libraries `needed_libraries` gives."""
    return len(needed_libraries.function(scope, file, pattern).split())


@funclet()
def module_available(scope: Scope, name: str) -> int:
    """Can this environment module be loaded?"""
    from ..environ.modules import load_command

    return int(bool(_ask(scope, *load_command([name], ["echo", "loaded"], tries=1))))
