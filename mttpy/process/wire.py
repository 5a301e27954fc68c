"""Messages between the supervisor and a warden. Like the warden, this imports only the standard library."""

from __future__ import annotations

import marshal
import os

TYPE_CHECKING = False  # importing `typing` would be a third of a warden's start-up
if TYPE_CHECKING:
    from typing import Any

TAG_VARIABLE = "OMPI_MTTPY_TAG"  # mpirun forwards variables with this prefix to other hosts


def send(fd: int, message: tuple[Any, ...]) -> None:
    body = marshal.dumps(message)
    data = len(body).to_bytes(4, "little") + body
    while data:
        data = data[os.write(fd, data) :]


def receive(fd: int) -> Any:
    """The next message, or None if the other side is gone."""
    size = int.from_bytes(os.read(fd, 4), "little")
    if not size:
        return None
    parts = []
    while size:
        part = os.read(fd, size)
        if not part:
            return None
        parts.append(part)
        size -= len(part)
    return marshal.loads(b"".join(parts))
