"""Mercurial: one repository that is pulled into and updated in place."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from urllib.parse import urlsplit

from mttpy.api import Source, Step, plain, remove_tree, write_atomically

from .checkout import Order, changing, explaining_failures
from .trees import level_times, read_mark


def get(step: Step, order: Order) -> Source:
    tree = step.workdir / "hg" / order.name
    url = order.place.url
    with _login(step, order) as step, explaining_failures(step, order, r"^abort: (.*)"):

        def hg(step: Step, *words: str) -> str:
            return step.output("hg", "--noninteractive", *order.tool_options, *words)

        # The server names the changeset: a local name could be one that it has since moved or dropped.
        wanted = hg(order.with_connect_timeout(step), "identify", "--id", f"--rev={order.rev or 'default'}", "--", url)
        with changing(tree):
            mark = tree / ".hg" / "mttpy-url"
            here = f"--repository={tree}"
            if read_mark(mark) != url:
                remove_tree(tree)
                hg(step, "clone", "--quiet", "--noupdate", *order.clone_options, "--", url, str(tree))
                write_atomically(mark, url)
            else:
                hg(step, here, "pull", "--quiet", "--force", "--", url)
            hg(step, here, "update", "--quiet", "--clean", f"--rev=id({wanted})")
            facts = hg(step, here, "log", "--rev=.", "--template={node} {date|hgdate} {desc|firstline} ")
            node, seconds, _, *title = facts.split(" ", 3)
            level_times(tree, float(seconds))
    info = {"commit": node, "title": plain("".join(title))}
    return Source(path=tree, identity=node, version=node[:12], changed=float(seconds), info=info)


@contextlib.contextmanager
def _login(step: Step, order: Order) -> Iterator[Step]:
    """hg takes a password only from a file of settings: a private one, for as long as the get lasts."""
    env = {name: value for name, value in step.env.items() if name != "SSH_ASKPASS"} | {"HGPLAIN": "1"}
    settings = step.workdir / ".login.rc"
    place = order.place
    try:
        if place.username:
            server = "{}://{}".format(*urlsplit(place.url))
            lines = {"prefix": server, "username": place.username, "password": place.password}
            text = "[auth]\n" + "".join(f"mttpy.{name} = {value}\n" for name, value in lines.items() if value)
            write_atomically(settings, text, mode=0o600)
            usual = ["/etc/mercurial/hgrc", "/etc/mercurial/hgrc.d", f"{env.get('HOME', '')}/.hgrc"]
            env["HGRCPATH"] = os.pathsep.join([env.get("HGRCPATH", os.pathsep.join(usual)), str(settings)])
        yield step.replace(env=env)
    finally:
        settings.unlink(missing_ok=True)
