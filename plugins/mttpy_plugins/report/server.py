"""Submit installs, builds and tests to Open MPI's community results server."""

from __future__ import annotations

import base64
import contextlib
import html
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from mttpy.api import ConfigError, Duration, Keys, MttError, Report, Step, hookimpl, keep_unsent, key, one_line, plain

from ..http_client import Answer, Limits, Remote, as_sent, password_in, post, remote
from .server_ledger import Ledger
from .server_rows import PHASES, WIDTHS, Row, metadata, rows

_AT_ONCE = 100  # requests between two entries in the ledger
_PAGE_SHOWN = 300
_PHASE_NAMES = {"mpi_install": "MPI Install", "test_build": "Test Build", "test_run": "Test Run"}


def _key(help: str, name: str, *more: str, **options: Any) -> Any:
    return key(help, aliases=[f"mttdatabase_{name}", name, *more], **options)


class ServerKeys(Keys):
    mttstorage_url: str = _key("The server's API. One that ends in /submit gets /cpy/api added.", "url")
    mttstorage_username: str = _key("The account.", "username", default="")
    mttstorage_password: str = _key("Its password.", "password", default="", secret=True)
    mttstorage_password_file: str = _key("A file whose first line is that.", "password_file", "pwfile", default="")
    mttstorage_platform: str = _key("The cluster's name on the server.", "platform", default="")
    mttstorage_hostname: str = _key("By default this host's name.", "hostname", default="")
    mttstorage_output_lines: int = _key("The last lines of output sent with a failure.", "output_lines", default=100)
    mttstorage_timeout: Duration = _key("How long to wait for each answer.", "timeout", default=30.0)
    mttstorage_dry_run: bool = _key(
        "Write the records to the reporter's log, and send nothing.", "dry_run", default=False
    )
    mttstorage_realm: str = _key("No effect.", "realm", default="")
    mttstorage_email_errors_to: str = _key(
        "No effect: a failure shows in the exit status.", "email_errors_to", default=""
    )
    mttstorage_debug_filename: str = _key("No effect: see the reporter's log.", "debug_filename", default="")
    mttstorage_keep_debug_files: str = _key("No effect.", "keep_debug_files", default="")
    mttstorage_debug_server: str = _key("No effect.", "debug_server", default="")


@hookimpl
def mtt_report(step: Step, keys: ServerKeys, report: Report) -> None:
    run = report.run
    host = keys.mttstorage_hostname or run.info.host
    user = step.scope.at("MTT").get("local_username") or run.info.user
    shared = metadata(run, host, user, keys.mttstorage_platform or host)
    records = rows(run, keys.mttstorage_output_lines)
    if keys.mttstorage_dry_run:
        step.write(json.dumps(_unsent(step, shared, records), indent=1))
        step.context.warn(f"[{step.scope.section}] is a dry run: {len(records)} records are in {step.log}")
    elif records:
        try:
            mtt_resend(step, keys, {"metadata": shared, "rows": records})
        except MttError as error:
            raise keep_unsent(step, report, _unsent(step, shared, records), str(error)) from None


def _unsent(step: Step, shared: dict[str, Any], records: Sequence[Row]) -> dict[str, Any]:
    """The payload as the server would have got it. A later process may not know this run's secrets."""
    return {
        "metadata": as_sent(step, shared, WIDTHS),
        "rows": [row._replace(data=as_sent(step, row.data, WIDTHS)) for row in records],
    }


@hookimpl
def mtt_resend(step: Step, keys: ServerKeys, payload: Any) -> None:
    """Send the rows that the ledger does not have. Each is a request of its own: the server stores a batch row by
    row, and does not say how far it got before a refusal."""
    place = _place(step, keys)
    ledger = Ledger(step.context.scratch, place)
    records = [Row(*row) for row in payload["rows"]]
    unsent = [row for row in records if ledger.get(row.key) is None]
    if not unsent:
        return
    sender = _Sender(step, place, Limits(timeout=0, stall_timeout=keys.mttstorage_timeout), ledger)
    shared = {**payload["metadata"], "client_serial": sender.serial(records[0])}
    with contextlib.suppress(_GiveUp):
        for phase in PHASES:
            sender.send(shared, [row for row in unsent if row.phase == phase])
    left = sum(ledger.get(row.key) is None for row in unsent)
    if left < len(unsent):
        receipt = f"{len(unsent) - left} results went to {place.url} ({sender.receipt(shared['client_serial'])})"
        step.write(receipt)
        if shared["trial"]:
            step.context.warn(f"{receipt} as a trial, which its default view hides")
        else:
            step.context.say(receipt)
    if left:
        raise MttError(f"{place.url} did not take {left} of {len(records)} results: {sender.problems[0]}")


def _place(step: Step, keys: ServerKeys) -> Remote:
    if not re.match(r"https?://", keys.mttstorage_url, re.IGNORECASE):
        raise ConfigError("the server's URL must start with https:// or http://", step.scope.origin())
    url = re.sub(r"/submit(/index\.php)?$", "/submit/cpy/api", keys.mttstorage_url.rstrip("/"))
    password = keys.mttstorage_password or password_in(step, "mttstorage_password_file", keys.mttstorage_password_file)
    place = remote(step, url, keys.mttstorage_username, password)
    if place.password:  # an error page may quote the request's headers
        step.context.runner.add_secret(base64.b64encode(os.fsencode(f"{place.username}:{place.password}")).decode())
    return place


def _words_of(page: str) -> str:
    """What a browser would show of an HTML page."""
    page = re.sub(r"(?is)<(head|style|script)\b.*?</\1>", "", page)
    return html.unescape(re.sub(r"<[a-zA-Z/!][^<>]*>", " ", page)).strip()


class _GiveUp(Exception):
    """More requests would fare no better."""


class _Sender:
    def __init__(self, step: Step, place: Remote, limits: Limits, ledger: Ledger) -> None:
        self._step = step
        self._place = place
        self._limits = limits
        self._ledger = ledger
        self.problems: list[str] = []
        self._given: dict[str, set[int]] = defaultdict(set)  # the server's ids, by its name for them

    def serial(self, first: Row) -> int:
        """One for the run, also when it is sent again: the server then knows a row whose answer was lost."""
        name = f"{first.key} serial"
        known = self._ledger.get(name)
        if known is not None:
            return known
        (answer,) = post(self._step, self._place.at("serial"), [{"serial": "serial"}], self._limits)
        serial = self._number(answer, lambda reply: reply["client_serial"])
        if serial is None:
            raise MttError(f"{self._place.url}: {self.problems[0]}")
        self._ledger.add({name: serial})
        return serial

    def send(self, shared: dict[str, Any], records: Sequence[Row]) -> None:
        """A row whose install or build was refused waits for it."""
        ready = [row for row in records if not row.parent or self._ledger.get(row.parent) is not None]
        for start in range(0, len(ready), _AT_ONCE):
            batch = ready[start : start + _AT_ONCE]
            bodies = [self._body(shared, row) for row in batch]
            answers = post(self._step, self._place.at("submit"), bodies, self._limits, WIDTHS)
            ids = {row.key: self._id(row, answer) for row, answer in zip(batch, answers, strict=False)}
            self._ledger.add({name: number for name, number in ids.items() if number is not None})
            last = answers[-1]
            out_of_reach = last.moved_to or (last.problem and not last.status)
            if out_of_reach or len(answers) != len(batch):
                raise _GiveUp

    def _body(self, shared: dict[str, Any], row: Row) -> dict[str, Any]:
        data = dict(row.data)
        if row.parent:
            above = PHASES[PHASES.index(row.phase) - 1]
            data[f"{above}_id"] = self._ledger.get(row.parent)
        return {"metadata": {**shared, "phase": _PHASE_NAMES[row.phase]}, "data": [data]}

    def _id(self, row: Row, answer: Answer) -> int | None:
        name = f"{row.phase}_id"
        number = self._number(answer, lambda reply: reply["ids"][0][name])
        if number is None:
            return None
        with contextlib.suppress(ValueError, LookupError, TypeError):
            self._given["submit_id"] |= {int(json.loads(answer.text)["submit_id"])}
        self._given[name].add(number)
        title = row.data.get("test_name") or row.data.get("suite_name") or row.data.get("mpi_name")
        self._step.write(one_line(f"{name} {number}: {title}"))
        return number

    def receipt(self, serial: int) -> str:
        """The ids by which the results can be found on the server."""
        parts = [f"client_serial {serial}"]
        for name, numbers in self._given.items():
            if len(numbers) > 1:
                parts.append(f"{name} {min(numbers)} to {max(numbers)}")
            elif numbers:
                parts.append(f"{name} {min(numbers)}")
        return ", ".join(parts)

    def _number(self, answer: Answer, pick: Callable[[Any], Any]) -> int | None:
        """The id in an answer. A refusal comes as HTTP 200."""
        problem = answer.problem
        if answer.moved_to:
            problem = f"the server has moved to {answer.moved_to}"
        elif problem and answer.text:
            problem += self._explanation(answer.text)
        elif not problem:
            try:
                reply = json.loads(answer.text)
                if reply.get("status", 0) == 0:
                    return int(pick(reply))
                problem = f"it said: {reply.get('status_message', answer.text)}"
            except (ValueError, LookupError, TypeError, AttributeError):
                problem = f"its answer is not that of a results server: {self._masked(answer.text)[:200]}"
        self.problems.append(one_line(self._masked(problem), 1000))
        self._step.write(self.problems[-1])
        return None

    def _explanation(self, page: str) -> str:
        """The end of an error page, which is where a traceback names its cause. The log gets all of it."""
        text = plain(self._masked(_words_of(page)))
        self._step.write(text)
        line = one_line(text)
        if len(line) > _PAGE_SHOWN:
            return f": …{line[-_PAGE_SHOWN:]} (more in {self._step.log})"
        return f": {line}"

    def _masked(self, text: str) -> str:
        return self._step.context.runner.redact(text)
