import email
import email.policy
import socket
import ssl
import subprocess
from types import SimpleNamespace

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from analysis.synthetic import result, run_of
from mttpy.analysis.report import RunReport
from mttpy.store.history import History
from mttpy_plugins.report.policy import wanted
from plugins.report.small_site import HOSTILE, site, wait_for

PASSWORD = "correct-horse-battery"
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Requiring AUTH")


def parsed(data):
    return email.message_from_bytes(data, policy=email.policy.default)


@pytest.fixture
def smtp(request, tmp_path):
    """A real SMTP server that wants a login, with TLS as the parameter says, and that does not know `nobody`."""
    mode, authority = getattr(request, "param", "starttls"), trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    server = SimpleNamespace(mail=[], unknown={"nobody@site.test"})

    class Handler:
        async def handle_RCPT(self, _server, _session, envelope, address, _options):
            if address in server.unknown:
                return "550 unknown"
            envelope.rcpt_tos.append(address)
            return "250 OK"

        async def handle_DATA(self, _server, _session, envelope):
            server.mail.append((envelope.rcpt_tos, parsed(envelope.content)))
            return "250 OK"

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    controller = Controller(
        Handler(),
        hostname="127.0.0.1",
        port=port,
        authenticator=lambda *args: AuthResult(success=args[-1].password == PASSWORD.encode(), handled=False),
        auth_required=True,
        auth_require_tls=mode == "starttls",
        **{"starttls": {"tls_context": tls}, "yes": {"ssl_context": tls}, "absent": {}}[mode],
    )
    controller.start()
    server.keys = f"smtp_host = 127.0.0.1\nsmtp_port = {port}\nsmtp_user = ci\nsmtp_password = {PASSWORD}\n"
    server.keys += "smtp_tls = yes\n" * (mode == "yes")
    server.trust = f"smtp_ca_file = {tmp_path}/ca.pem\n"
    yield server
    controller.stop()


def mailer(mtt, name):
    """A mail program that, like the real ones, returns at once and delivers in a child."""
    script = f"""
        #!/bin/sh
        text=$(cat)
        (sleep 0.1; printf '%s\\n' "$@" >>{mtt.folder}/arguments; printf '%s\\n' "$text" >>{mtt.folder}/sent) &
    """
    return mtt.write(f"bin/{name}", script)


@pytest.mark.parametrize("smtp", ["starttls", "yes"], indirect=True)
def test_mail_through_smtp_with_tls(mtt, smtp):
    keys = (
        "email_to = $USER@site.test, Two <two@site.test>\nemail_detailed_report_onfail = yes\nweb_url = https://ci.test/\n"
        "email_subject = <<EOT\n$overall_mtt_status: $total_fail of ${total_tests}, $unknown é\nBcc: x@y\nEOT"
    )
    ran = mtt.run(
        site(mtt, f"HTMLReport\n{smtp.keys}{smtp.trust}{keys}", complaint=HOSTILE), env={"BAD": "rc", "USER": "me"}
    )
    ((recipients, message),) = smtp.mail
    assert recipients == ["me@site.test", "two@site.test"]
    assert (message["Subject"], message["Bcc"]) == ("failed: 3 of 11, $unknown é Bcc: x@y", None)
    text, html = (message.get_body((kind,)).get_content() for kind in ("plain", "html"))
    assert "all 3 tests with `tls=rc` fail" in text
    assert f"https://ci.test{ran.view.folder}/report.html" in text
    assert ("&lt;script&gt;" in html, "<script" in html, "<img" in html) == (True, False, False)
    assert [part.get_filename() for part in message.iter_attachments()] == ["report.html"]


def test_mail_for_an_untrusted_server_waits_in_the_outbox_without_secrets(mtt, smtp):
    ran = mtt.run(
        site(mtt, f"HTMLReport\n{smtp.keys}email_to = a@site.test nobody@site.test\nemail_footer = {PASSWORD}")
    )
    assert (ran.status, smtp.mail) == (3, [])
    assert "CERTIFICATE_VERIFY_FAILED" in ran.err
    assert "--resend" in ran.err
    assert not [path for path in mtt.scratch.rglob("*") if path.is_file() and PASSWORD.encode() in path.read_bytes()]
    resend = ("report", "-s", mtt.scratch, "--resend")
    assert mtt.command(*resend).status == 3

    resend += (smtp.trust.strip().replace(" ", ""),)
    assert "refused mail for nobody@site.test" in mtt.command(*resend).err
    smtp.unknown.clear()
    assert mtt.command(*resend).status == 0
    assert [recipients for recipients, _ in smtp.mail] == [["a@site.test"], ["nobody@site.test"]]
    assert "Nothing is waiting" in mtt.command(*resend).out


@pytest.mark.parametrize("smtp", ["absent"], indirect=True)
def test_a_password_never_travels_in_the_clear(mtt, smtp):
    keys = f"Email\n{smtp.keys}email_to = a@site.test\n"
    ran = mtt.run(site(mtt, keys, keys + "smtp_tls = no"))
    assert (ran.status, smtp.mail) == (3, [])
    assert ("STARTTLS extension not supported" in ran.err, "smtp_user needs TLS" in ran.err) == (True, True)


@pytest.mark.parametrize(
    "reporter",
    [
        "HTMLReport\nheader = {0}\nfooter = {0}\nweb_url = https://ci.test/{0}",
        "TextFile\ntextfile_summary_header = {0}\ntextfile_detail_footer = {0}",
        "TextFile\ntextfile_filename = $phase-{0}\ntextfile_summary_footer = {0}\ntextfile_detail_header = {0}",
        "Email\nemail_separator = {0}",
    ],
)
def test_a_secret_in_a_reporters_keys_is_in_no_file_or_mail(mtt, reporter):
    secret = "<opensesame>##[x]"  # HTML and `plain` each change it
    keys = (
        f"{reporter.format(secret)}\nemail_agent = {mailer(mtt, 'sendmail')}\nemail_to = me\n"
        f"email_subject = {secret}\nemail_footer = {secret}\nemail_detailed_report = yes"
    )
    ran = mtt.run(site(mtt, keys), env={"BAD": "rc", "SITE_TOKEN": secret})
    message = parsed((mtt.folder / "sent").read_bytes())
    parts = [part.get_content() for part in message.walk() if not part.is_multipart()]
    assert message["Subject"] == "***"
    assert ["***" in part for part in parts] == [True] * 3
    files = [f"{path} {path.read_bytes()}" for path in mtt.scratch.rglob("*") if path.is_file()]
    assert not [text for text in (ran.out, ran.err, *parts, *files) if "opensesame" in text]


def test_sendmail_is_found_on_the_path(mtt):
    path = f"{mailer(mtt, 'sendmail').parent}:{mtt.env['PATH']}"
    ran = mtt.run(site(mtt, "TextFile\nemail_to = $USER@localhost"), env={"PATH": path, "USER": "me"})
    assert ran.status == 0
    assert (mtt.folder / "arguments").read_text() == "-oi\nme@localhost\n"
    assert parsed((mtt.folder / "sent").read_bytes())["Subject"] == "mttpy: test passed (9 tests: 9 passed)"


def test_a_mailx_gets_no_escape_from_a_tests_output(mtt):
    keys = f"Email\nemail_agent = {mailer(mtt, 'mailx')}\nemail_to = me\nemail_subject = `id` $mpi_name"
    mtt.run(site(mtt, keys, complaint=HOSTILE), "email_footer=~!id", env={"BAD": "rc"})
    assert (mtt.folder / "arguments").read_text() == "-s\n`id` mpi\nme\n"
    lines = (mtt.folder / "sent").read_text().splitlines()
    assert "    after the dot" in lines
    assert not [line for line in lines if line.startswith("~") or line == "."]


def test_an_address_is_never_an_option(mtt):
    ran = mtt.run(site(mtt, f"Email\nemail_agent = {mailer(mtt, 'sendmail')}\nemail_to = -oQ/tmp me"))
    assert ("not a list of mail addresses" in ran.err, (mtt.folder / "sent").exists()) == (True, False)


def test_startup_mail_and_min_succ(mtt):
    keys = f"HTMLReport\nemail_agent = {mailer(mtt, 'mail')}\n"
    ini = site(
        mtt, keys + "email_to = a\nmin_succ = 11", settings="send_startup_mail = 1\nsave_intermediate_report = 0"
    )
    assert mtt.run(ini).status == 0
    assert (mtt.folder / "arguments").read_text() == f"-s\nMTT test has started on {socket.gethostname()}\na\n"
    mtt.run(ini, "min_succ=10", "send_startup_mail=0")
    assert "mttpy: test passed" in (mtt.folder / "arguments").read_text()


@pytest.mark.parametrize(
    ("before", "now", "sent"),
    [
        (None, "pass pass", "always change"),
        ("pass pass", "pass pass", "always"),
        ("pass pass", "fail pass", "always failure change"),
        ("fail pass", "fail pass", "always failure"),
        ("fail pass", "fail fail", "always failure change"),
        ("fail pass", "pass pass", "always change"),
    ],
)
def test_when_a_message_is_sent(tmp_path, before, now, sent):
    def run(run_id, statuses):
        return run_of(map(result, "ab", statuses.split()), run_id)

    if before:
        History(tmp_path).add(run("1", before))
    report = RunReport(run("2", now), History(tmp_path))
    assert [when for when in ("always", "failure", "change") if wanted(when, report)] == sent.split()


def test_a_hung_test_is_left_alone_until_its_file_is_removed(mtt):
    sentinel = mtt.folder / "wait"
    settings = (
        f"docommand_timeout_notify_file = {sentinel}\ndocommand_timeout_notify_email = me\n"
        f"email_agent = {mailer(mtt, 'mail')}"
    )
    ini, hang = site(mtt, settings=settings, run="timeout = 0.2"), {"HANG": str(mtt.folder / "hanging")}
    process = mtt.start(ini, "-k", "put and tcp", env=hang)
    wait_for((mtt.folder / "sent").exists, process)
    pid = sentinel.read_text().partition("Its processes: ")[2].split()[0]
    assert subprocess.run(["kill", "-0", pid]).returncode == 0
    assert "ACTION REQUIRED" in (mtt.folder / "arguments").read_text()
    sentinel.unlink()
    assert [test.status for test in mtt.wait(process).tests] == ["timeout"]

    ran = mtt.run(ini, "-k", "put and tcp", "docommand_timeout_notify_timeout=0.2", env=hang)
    assert ([test.status for test in ran.tests], sentinel.exists()) == (["timeout"], False)
