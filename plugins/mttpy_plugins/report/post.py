"""Handing a letter to an SMTP server or to the host's mail program."""

from __future__ import annotations

import os
import re
import shutil
import time
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from mttpy.api import Command, Duration, Keys, MttError, Step, key, one_line, tail

if TYPE_CHECKING:
    from email.message import EmailMessage

# These take a whole message; any other program takes `-s SUBJECT ADDRESS...` and plain text.
_TAKE_MESSAGES = ("sendmail", "msmtp", "ssmtp", "exim", "exim4", "rmail")
_MAILERS = ("sendmail", "Mail", "mailx", "mail", "rmail", "mutt", "elm")
_PORTS = {"starttls": 587, "yes": 465, "no": 25}


class PostKeys(Keys):
    email_agent: str = key(
        "The mail program. By default the first of sendmail, Mail, mailx, mail, rmail, mutt and elm.", default=""
    )
    smtp_host: str = key("Send through this SMTP server, not a mail program.", default="", aliases=("smtp_server",))
    smtp_port: int | None = key("By default 587, 465 or 25, after `smtp_tls`.", default=None)
    smtp_tls: Literal["starttls", "yes", "no"] = key(
        "`starttls` insists on an upgrade to TLS, `yes` uses TLS from the start, `no` sends in the clear.",
        default="starttls",
    )
    smtp_ca_file: Path | None = key("Certificates to trust in place of the system's.", default=None)
    smtp_user: str = key("The name to log in with.", default="", aliases=("smtp_username",))
    smtp_password: str = key("Its password. It is never sent without TLS.", default="", secret=True)
    email_timeout: Duration = key("How long to wait for the server or the mail program.", default=30.0)


class Letter(NamedTuple):
    """All plain text and lists, so that it can wait in the outbox as JSON."""

    sender: str
    to: list[str]
    subject: str
    text: str
    html: str = ""
    attachments: tuple[tuple[str, str], ...] = ()  # file name and text


class Unsent(MttError):
    def __init__(self, message: str, to: list[str]) -> None:
        super().__init__(message)
        self.to = to  # those who did not get it


def post(step: Step, keys: PostKeys, letter: Letter) -> None:
    if keys.smtp_host:
        _by_smtp(keys, letter)
    else:
        _by_program(step, keys, letter)


def _message(letter: Letter) -> EmailMessage:
    from email import policy, utils
    from email.message import EmailMessage

    message = EmailMessage(policy.default.clone(cte_type="7bit"))
    message["From"], message["To"] = letter.sender, ", ".join(letter.to)
    message["Subject"] = letter.subject.replace("=?", "= ?")  # or it would be decoded, line ends and all
    message["Date"] = utils.formatdate(localtime=True)
    message["Message-ID"] = utils.make_msgid(domain=os.uname().nodename)
    message["Auto-Submitted"] = "auto-generated"
    readable_as_it_is = letter.text.isascii() and all(len(line) < 998 for line in letter.text.split("\n"))
    message.set_content(letter.text, cte="7bit" if readable_as_it_is else "quoted-printable")
    if letter.html:
        message.add_alternative(letter.html, subtype="html", cte="quoted-printable")
    for name, text in letter.attachments:
        message.add_attachment(text, subtype="html" if name.endswith(".html") else "plain", filename=name)
    message.policy = message.policy.clone(max_line_length=998)  # keeps the subject on one line, for mail filters
    return message


def _by_smtp(keys: PostKeys, letter: Letter) -> None:
    import smtplib
    import ssl

    if keys.smtp_user and keys.smtp_tls == "no":
        raise Unsent("smtp_user needs TLS: the password would travel in the clear", letter.to)
    where = (keys.smtp_host, keys.smtp_port or _PORTS[keys.smtp_tls], os.uname().nodename)
    try:
        tls = ssl.create_default_context(cafile=keys.smtp_ca_file)
        with (
            smtplib.SMTP_SSL(*where, timeout=keys.email_timeout, context=tls)
            if keys.smtp_tls == "yes"
            else smtplib.SMTP(*where, timeout=keys.email_timeout)
        ) as server:
            if keys.smtp_tls == "starttls":
                server.starttls(context=tls)
            if keys.smtp_user:
                server.login(keys.smtp_user, keys.smtp_password)
            refused = server.send_message(_message(letter), to_addrs=letter.to)
    except (OSError, ValueError) as error:
        raise Unsent(f"no mail through {where[0]}:{where[1]}: {error}", letter.to) from None
    if refused:
        raise Unsent(f"{where[0]} refused mail for {', '.join(refused)}", list(refused))


def _by_program(step: Step, keys: PostKeys, letter: Letter) -> None:
    program = _find_mailer(step, keys)
    if not program:
        problem = f"email_agent {keys.email_agent} cannot be run" if keys.email_agent else "found no mail program"
        raise Unsent(f"{problem} (install sendmail, or set smtp_host)", letter.to)
    if (name := Path(program).name) in _TAKE_MESSAGES:
        options = [] if name == "rmail" else ["-oi"]
        text = _message(letter).as_string()
    else:
        text = "\n".join([letter.text, *(text for file, text in letter.attachments if not file.endswith(".html"))])
        # mailx obeys a line that starts with a tilde, and stops at a lone dot.
        options, text = ["-s", letter.subject], re.sub(r"(?m)^(?=~|\.$)", " ", text)
    runner = step.context.runner
    process = runner.start(Command((program, *options, *letter.to), step.workdir, step.env, step.log, stdin=text))
    deadline = time.monotonic() + keys.email_timeout
    try:
        ended = process.wait(keys.email_timeout)
        while process.pids() and time.monotonic() < deadline:  # many mailers return at once and deliver in a child
            time.sleep(0.02)
    finally:
        process.stop()
    if not (ended and ended.ok):
        said = one_line(tail(step.log, 300))
        raise Unsent(f"{program}: {ended.describe() if ended else 'no answer'}{said and f' ({said})'}", letter.to)


def _find_mailer(step: Step, keys: PostKeys) -> str | None:
    path = step.env.get("PATH", "")
    if keys.email_agent:
        return shutil.which(keys.email_agent, path=path)
    # cron's PATH lacks /usr/sbin.
    places = [*((name, path) for name in _MAILERS), ("sendmail", "/usr/sbin:/usr/lib")]
    return next(filter(None, (shutil.which(name, path=folders) for name, folders in places)), None)
