"""TCP ports that nothing on this host uses, and that no other test or run of mttpy is about to."""

from __future__ import annotations

import contextlib
import random
import socket

from mttpy.api import MttError

# Below the range from which Linux takes the ports of outgoing connections.
_PORTS = range(15000, 32768)


def reserve_port(held: contextlib.ExitStack) -> int:
    """The claim is a name in the kernel's abstract namespace, which goes with `held` or with this process."""
    for port in random.SystemRandom().sample(_PORTS, 200):
        with contextlib.suppress(OSError), contextlib.ExitStack() as attempt, socket.socket() as probe:
            claim = attempt.enter_context(socket.socket(socket.AF_UNIX))
            claim.bind(f"\0mttpy-port-{port}")
            probe.bind(("", port))
            held.push(attempt.pop_all())
            return port
    raise MttError(f"no free TCP port between {_PORTS[0]} and {_PORTS[-1]}")
