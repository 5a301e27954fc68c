import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from mttpy_plugins.report.teams import is_workflow
from plugins.get.sites import certified, never_answer, serve
from plugins.report.small_site import HOSTILE, site


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append((self.path, self.headers["Authorization"], body))
        self.send_response(self.server.answer)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def do_GET(self):
        self.send_response(200)
        self.end_headers()


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.posts, server.answer = [], 200
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("refusal", [503, 302])
def test_a_refused_post_is_kept_without_its_secrets_and_sent_later(mtt, server, refusal):
    keys = f"Webhook\nwebhook_url = http://127.0.0.1:{server.server_port}/hook/T0PSECRET\nwebhook_token = B3ARERSECRET"
    server.answer, env = refusal, {"no_proxy": "127.0.0.1"}
    ran = mtt.run(site(mtt, keys, complaint=HOSTILE), env={"BAD": "rc", **env})
    assert f"HTTP {refusal}" in ran.err
    assert "SECRET" not in ran.out + ran.err
    assert not [path for path in mtt.scratch.rglob("*") if path.is_file() and b"SECRET" in path.read_bytes()]

    server.answer = 204
    assert mtt.command("report", "-s", mtt.scratch, "--resend", env=env).status == 0
    first, second = server.posts
    assert first == second
    path, authorization, body = second
    assert (path, authorization, body["verdict"]) == ("/hook/T0PSECRET", "Bearer B3ARERSECRET", "failed")
    assert ("all 3 tests with `tls=rc` fail" in body["text"], "<!channel>" in body["text"]) == (True, False)


def test_tls_is_verified_against_the_ca_file(mtt):
    def accept(handler):
        handler.rfile.read(int(handler.headers["Content-Length"]))
        handler.answer(200, b"ok")

    tls, authority = certified(mtt.folder)
    mtt.env["no_proxy"] = "*"
    with serve(tls) as secure:
        secure.default = accept
        assert "CERTIFICATE_VERIFY_FAILED" in mtt.run(site(mtt, f"Webhook\nwebhook_url = {secure.url}/hook")).err
        assert mtt.command("report", "-s", mtt.scratch, "--resend", f"webhook_ca_file={authority}").status == 0
    assert len(secure.requests) == 1


def test_a_silent_server_is_given_up(mtt):
    with serve() as silent:
        silent.default = never_answer
        keys = f"Webhook\nwebhook_url = {silent.url}/hook\nwebhook_timeout = 0.5"
        assert "next to nothing for 0.5 s" in mtt.run(site(mtt, keys), env={"no_proxy": "*"}).err
    assert len(silent.requests) == 1


@pytest.mark.parametrize(
    ("more", "has_card"),
    [
        ("", False),
        ("webhook_teams = yes", True),
    ],
)
def test_teams_gets_a_card_in_which_output_stays_text(mtt, server, more, has_card):
    keys = f"Webhook\nwebhook_url = http://127.0.0.1:{server.server_port}/hook\n{more}"
    mtt.run(site(mtt, keys, complaint="[a](b) <at>all</at> & more"), env={"BAD": "rc", "no_proxy": "*"})
    ((_, _, body),) = server.posts
    assert (body["verdict"], "attachments" in body) == ("failed", has_card)
    if has_card:
        (attachment,) = body["attachments"]
        assert (body["type"], attachment["contentUrl"]) == ("message", None)
        assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
        runs = [run for block in attachment["content"]["body"] for run in block["inlines"]]
        assert {run["type"] for run in runs} == {"TextRun"}
        assert runs[0]["text"].startswith("test failed")
        assert any("[a](b) <at>all</at> & more" in run["text"] for run in runs)


def test_a_teams_workflow_is_known_by_its_host():
    assert is_workflow("https://a.b.environment.api.powerplatform.com:443/powerautomate/automations/direct")
    assert is_workflow("https://prod-1.westus.logic.azure.com/workflows/1")
    assert not is_workflow("https://chat.invalid/a.logic.azure.com")
