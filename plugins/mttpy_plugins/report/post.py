"""Handing a mail to an SMTP server or to the host's mail program."""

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


class Mail(NamedTuple):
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


def post(step: Step, keys: PostKeys, mail: Mail) -> None:
    if keys.smtp_host:
        _by_smtp(keys, mail)
    else:
        _by_program(step, keys, mail)


def _message(mail: Mail) -> EmailMessage:
    from email import policy, utils
    from email.message import EmailMessage

    message = EmailMessage(policy.default.clone(cte_type="7bit"))
    message["From"] = mail.sender
    message["To"] = ", ".join(mail.to)
    message["Subject"] = mail.subject.replace("=?", "= ?")  # or it would be decoded, line ends and all
    message["Date"] = utils.formatdate(localtime=True)
    message["Message-ID"] = utils.make_msgid(domain=os.uname().nodename)
    message["Auto-Submitted"] = "auto-generated"
    readable_as_it_is = mail.text.isascii() and all(len(line) < 998 for line in mail.text.split("\n"))
    message.set_content(mail.text, cte="7bit" if readable_as_it_is else "quoted-printable")
    if mail.html:
        message.add_alternative(mail.html, subtype="html", cte="quoted-printable")
    for name, text in mail.attachments:
        message.add_attachment(text, subtype="html" if name.endswith(".html") else "plain", filename=name)
    message.policy = message.policy.clone(max_line_length=998)  # keeps the subject on one line, for mail filters
    return message


def _by_smtp(keys: PostKeys, mail: Mail) -> None:
    import smtplib
    import ssl

    if keys.smtp_user and keys.smtp_tls == "no":
        raise Unsent("smtp_user needs TLS: the password would travel in the clear", mail.to)
    host = keys.smtp_host
    port = keys.smtp_port or _PORTS[keys.smtp_tls]
    this_host = os.uname().nodename
    try:
        tls = ssl.create_default_context(cafile=keys.smtp_ca_file)
        server: smtplib.SMTP
        if keys.smtp_tls == "yes":
            server = smtplib.SMTP_SSL(host, port, this_host, timeout=keys.email_timeout, context=tls)
        else:
            server = smtplib.SMTP(host, port, this_host, timeout=keys.email_timeout)
        with server:
            if keys.smtp_tls == "starttls":
                server.starttls(context=tls)
            if keys.smtp_user:
                server.login(keys.smtp_user, keys.smtp_password)
            refused = server.send_message(_message(mail), to_addrs=mail.to)
    except (OSError, ValueError) as error:
        raise Unsent(f"no mail through {host}:{port}: {error}", mail.to) from None
    if refused:
        raise Unsent(f"{host} refused mail for {', '.join(refused)}", list(refused))


def _by_program(step: Step, keys: PostKeys, mail: Mail) -> None:
    program = _find_mailer(step, keys)
    if not program:
        problem = f"email_agent {keys.email_agent} cannot be run" if keys.email_agent else "found no mail program"
        raise Unsent(f"{problem} (install sendmail, or set smtp_host)", mail.to)
    options, text = _options_and_input(Path(program).name, mail)
    command = Command((program, *options, *mail.to), cwd=step.workdir, env=step.env, log=step.log, stdin=text)
    process = step.context.runner.start(command)
    deadline = time.monotonic() + keys.email_timeout
    try:
        ended = process.wait(keys.email_timeout)
        while process.pids() and time.monotonic() < deadline:  # many mailers return at once and deliver in a child
            time.sleep(0.02)
    finally:
        process.stop()
    if ended and ended.ok:
        return
    problem = ended.describe() if ended else "no answer"
    if said := one_line(tail(step.log, 300)):
        problem += f" ({said})"
    raise Unsent(f"{program}: {problem}", mail.to)


def _options_and_input(program: str, mail: Mail) -> tuple[list[str], str]:
    if program == "rmail":
        return [], _message(mail).as_string()
    if program in _TAKE_MESSAGES:
        return ["-oi"], _message(mail).as_string()
    attached = [text for name, text in mail.attachments if not name.endswith(".html")]
    body = "\n".join([mail.text, *attached])
    # mailx obeys a line that starts with a tilde, and stops at a lone dot.
    return ["-s", mail.subject], re.sub(r"(?m)^(?=~|\.$)", " ", body)


def _find_mailer(step: Step, keys: PostKeys) -> str | None:
    path = step.env.get("PATH", "")
    if keys.email_agent:
        return shutil.which(keys.email_agent, path=path)
    for name in _MAILERS:
        if found := shutil.which(name, path=path):
            return found
    return shutil.which("sendmail", path="/usr/sbin:/usr/lib")  # cron's PATH lacks /usr/sbin
