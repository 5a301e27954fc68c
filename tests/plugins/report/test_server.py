import socket

import pytest

from plugins.get.sites import certified, holders, never_answer, serve
from plugins.report.standin import API, ResultsServer

LONG = "long" * 20
INI = f"""
    [MPI get: nightly]
    module = Noop
    mpi_details = direct
    [MPI Details: direct]
    exec = &test_executable_abspath()
    [MPI install: good]
    mpi_get = nightly
    module = Noop
    [MPI install: broken]
    mpi_get = nightly
    module = Shell
    shell_install_command = echo no compiler; false
    [Test get: suite]
    module = Copytree
    copytree_directory = suite
    [Test build: suite]
    test_get = suite
    module = Noop
    [Test build: {LONG}]
    test_get = suite
    module = Shell
    shell_build_command = exit 2
    [Test run: suite]
    test_build = all
    np = 1
    simple_all:tests = good bad absent {LONG}
    simple_slow:tests = slow
    simple_slow:timeout = 0.1
    [Reporter: server]
    module = MTTDatabase
    mttdatabase_url = @server@/submit/
    mttdatabase_username = ann
    mttdatabase_password = s3cret
    mttdatabase_platform = pluto
    """
SCRIPTS = {"good": "", "bad": r"printf 'a\0b \377 s3%s' cret; exit 4", "absent": "exit 77", "slow": "sleep 9", LONG: ""}


@pytest.fixture(autouse=True)
def suite(mtt):
    mtt.env["no_proxy"] = "*"
    for name, script in SCRIPTS.items():
        mtt.write(f"suite/{name}", f"#!/bin/sh\n{script}\n")


@pytest.fixture
def server():
    with serve() as site:
        yield ResultsServer(site)


def passing(mtt, url, *arguments, **options):
    only = ("--no-section", "broken long", "run:simple_all:tests=good", "run:simple_slow:tests=")
    return mtt.run(INI, f"server={url}", *only, *arguments, **options)


def test_every_verdict_is_submitted_under_its_build_and_install(mtt, server):
    ran = mtt.run(INI, f"server={server.site.url}", "--trial", "-d")
    installs = {row["test_result"]: row for row in server.of("mpi_install")}
    assert (installs[1]["mpi_name"], len(server.of("mpi_install"))) == ("nightly", 2)
    assert "no compiler" in installs[0]["result_stdout"]
    builds = [(row["suite_name"], row["test_result"], row["exit_value"]) for row in server.of("test_build")]
    assert builds == [("suite", 1, 0), (LONG[:32], 0, 2)]
    tests = {row["test_name"]: row for row in server.of("test_run")}
    verdicts = {name: row["test_result"] for name, row in tests.items()}
    assert verdicts == {"good": 1, "bad": 0, "absent": 2, "slow": 3, LONG[:64]: 1}
    assert tests["bad"]["exit_value"] == 4
    assert tests["bad"]["result_stdout"].startswith("a\ufffdb \ufffd")
    assert server.parent(server.parent(tests["good"])) is installs[1]
    assert {(row["trial"], row["platform_name"], row["client_serial"]) for row in server.rows} == {(1, "pluto", 1)}
    assert "as a trial" in ran.err
    assert "s3cret" not in ran.out + ran.err + str(server.rows)
    assert not holders("s3cret", mtt.scratch)


def test_what_is_refused_is_sent_again_and_nothing_twice(mtt, server):
    server.objection = lambda row: row.get("test_name") in ("bad", "slow") and "no room for that"
    ran = mtt.run(INI, f"server={server.site.url}")
    assert "did not take 2 of 9 results: it said: no room for that" in ran.err
    assert not holders("s3cret", mtt.scratch)
    resend = ("report", "-s", mtt.scratch, "--resend")
    server.objection = lambda row: row.get("test_name") == "bad" and "still none"
    assert (mtt.command(*resend).status, len(server.rows)) == (3, 8)
    server.objection = lambda row: None
    assert (mtt.command(*resend).status, len(server.rows)) == (0, 9)
    mtt.command(*resend)
    assert sorted(row["test_name"] for row in server.of("test_run")) == sorted(name[:64] for name in SCRIPTS)
    assert server.serials == 1


def test_tests_wait_for_their_refused_build(mtt, server):
    server.objection = lambda row: row["table"] == "test_build" and "not today"
    assert passing(mtt, server.site.url).status == 3
    assert [row["table"] for row in server.rows] == ["mpi_install"]


@pytest.mark.parametrize(
    ("page", "words"),
    [
        (lambda handler: handler.answer(302, b"", {"Location": "/elsewhere"}), "has moved"),
        (b"<html>Welcome to the hotel's network</html>", "not that of a results server"),
        (never_answer, "next to nothing"),
    ],
)
def test_no_other_answer_counts_as_acceptance(mtt, server, page, words):
    server.site.pages[f"{API}/submit"] = page
    ran = passing(mtt, server.site.url, "mttdatabase_timeout=0.5")
    assert (ran.status, words in ran.err) == (3, True), ran.err


def test_text_is_masked_before_it_is_cut_to_its_column(mtt, server):
    """The password is in a file, so the run learns it only after the test's name is in the journal."""
    password = "correct-horse-battery"
    name = "x" * 56 + password
    server.site.login = f"ann:{password}"
    mtt.write(f"suite/{name}", "#!/bin/sh\n")
    login = ("mttdatabase_password=", f"mttdatabase_password_file={mtt.write('password', password)}")
    assert passing(mtt, server.site.url, *login, f"run:simple_all:tests={name}").status == 0
    assert [row["test_name"] for row in server.of("test_run")] == ["x" * 56 + "***"]
    assert "correct" not in str(server.rows)


def test_a_post_goes_to_the_next_proxy_only_if_it_was_not_sent(mtt, server):
    def hang_up(handler):
        handler.rfile.read(int(handler.headers["Content-Length"]))

    with socket.socket() as closed, serve() as second, serve() as third:
        closed.bind(("127.0.0.1", 0))
        second.default = hang_up
        proxies = f"http://127.0.0.1:{closed.getsockname()[1]},{second.url},{third.url}"
        assert passing(mtt, server.site.url, env={"http_proxy": proxies, "no_proxy": ""}).status == 3
    assert (len(second.requests), len(third.requests)) == (1, 0)


def test_tls_is_verified(mtt):
    tls, authority = certified(mtt.folder)
    with serve(tls) as site:
        server = ResultsServer(site)
        assert "CERTIFICATE_VERIFY_FAILED" in passing(mtt, site.url).err
        assert mtt.command("report", "-s", mtt.scratch, "--resend", env={"SSL_CERT_FILE": authority}).status == 0
    assert [(row["table"], row["trial"]) for row in server.rows][-1] == ("test_run", 0)


def test_the_servers_ids_are_shown(mtt, server):
    ran = mtt.run(INI, f"server={server.site.url}", "-v")
    assert "(client_serial 1, submit_id 1, mpi_install_id 1 to 2, test_build_id 3 to 4, test_run_id 5 to 9)" in ran.out
    number = 1 + [row.get("test_name") for row in server.rows].index("bad")
    assert f"test_run_id {number}: bad\n" in next(ran.view.folder.glob("logs/reporter-*server*")).read_text()


def test_an_error_page_is_shown_without_its_markup_or_the_login(mtt, server):
    def crash(handler):
        handler.rfile.read(int(handler.headers["Content-Length"]))
        trace = f"first line {'frame ' * 99}{handler.headers['Authorization']} s3cret KeyError: &#39;np&#39;"
        handler.answer(500, f"<html><head><style>p {{}}</style></head><pre>{trace}</pre></html>".encode())

    server.site.pages[f"{API}/submit"] = crash
    ran = passing(mtt, server.site.url)
    assert (ran.status, "HTTP 500" in ran.err) == (3, True)
    assert "frame Basic *** *** KeyError: 'np' (more in " in ran.err
    assert "\nfirst line frame" in next(ran.view.folder.glob("logs/reporter-*server*")).read_text()
