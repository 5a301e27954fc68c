"""Subversion: an export of the last revision that changed the URL's tree."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

from mttpy.api import Cancelled, Command, Failed, Source, Step, TimedOut

from .checkout import Order, explaining_failures
from .trees import level_times, refreshed


def get(step: Step, order: Order) -> Source:
    from xml.etree import ElementTree

    target = order.place.url
    if target.startswith("/"):
        target = Path(target).as_uri()
    if "@" not in target.rpartition("/")[2]:
        target += "@"  # svn reads the last @ as a revision's start
    with explaining_failures(step, order, r"^svn: (?:warning: )?(?!E170013)\w+: (.*)"):
        revision = f"--revision={order.rev or 'HEAD'}"
        listing = _svn(order.with_connect_timeout(step), order, "info", "--xml", revision, "--", target)
        entry = ElementTree.fromstring(listing)[0]
        last = entry.find("commit")
        changed = "0" if last is None else last.attrib["revision"]
        date = entry.findtext("commit/date")
        moment = datetime.fromisoformat(date).timestamp() if date else 0.0
        verb = "checkout" if order.keep_metadata else "export"
        identity = " ".join((f"{entry.findtext('url')}@{changed}", verb, *order.clone_options))

        def export(folder: Path) -> None:
            options = ("--quiet", f"--revision={entry.attrib['revision']}", *order.clone_options)
            _svn(step, order, verb, *options, "--", target, str(folder / order.name))
            level_times(folder / order.name, moment)

        tree = refreshed(step, identity, export) / order.name
    return Source(path=tree, identity=identity, version=f"r{changed}", changed=moment, info={"revision": changed})


def _svn(step: Step, order: Order, verb: str, *words: str) -> str:
    """Run svn with the password on its stdin."""
    place = order.place
    options = ["--non-interactive", *order.tool_options, *_proxy_options(step, place.url)]
    if place.username:
        options.append(f"--username={place.username}")
    if place.password:
        options.append("--password-from-stdin")
        if not order.store_password:
            options.append("--no-auth-cache")
    argv = ("svn", verb, *options, *words)
    step.write("$ " + " ".join(argv))
    command = Command(argv, step.workdir, step.env, stderr=step.log, stdin=f"{place.password}\n", timeout=step.timeout)
    ended = step.context.runner.run(command)
    if ended.cancelled:
        raise Cancelled("the run was stopped")
    if ended.timed_out:
        raise TimedOut(ended.describe(), ended.code)
    if not ended.ok:
        raise Failed(ended.describe(), ended.code)
    return ended.output


def _proxy_options(step: Step, url: str) -> list[str]:
    """svn does not read the variables. A proxy's password belongs in its own `servers` file."""
    written = step.env.get(f"{urlsplit(url).scheme}_proxy", "")
    if "://" not in written:
        written = f"//{written}"
    proxy = urlsplit(written)
    if not proxy.hostname:
        return []
    exceptions = ",".join(f"*{name.strip()}" for name in step.env.get("no_proxy", "").split(",") if name.strip())
    settings = {"host": proxy.hostname, "port": proxy.port or 80, "exceptions": exceptions}
    return [f"--config-option=servers:global:http-proxy-{name}={value}" for name, value in settings.items() if value]
