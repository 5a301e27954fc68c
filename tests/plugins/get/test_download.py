import hashlib
import os
import signal
import socketserver
import tarfile
import threading
import time
from email.utils import formatdate

import pytest

from mttpy.api import ConfigError, Failed, Skip, TimedOut
from mttpy_plugins.get import download, snapshot, tarball
from mttpy_plugins.get.trees import version_in
from plugins.get.sites import archive, certified, holders, never_answer, publish_snapshot, serve, tunnel

SUITE = archive({"suite-1.2/a.txt": "one"})


def url_of(site, data=SUITE, name="suite-1.2.tar.gz"):
    site.pages[f"/{name}"] = data
    return f"download_url = {site.url}/{name}\n"


@pytest.mark.parametrize("compression", ["", "gz", "bz2", "xz"])
def test_each_compression_is_unpacked_with_its_times_and_modes(fetch, site, compression):
    data = archive({"s/configure.ac": {"text": "old", "mtime": 1000}, "s/configure": "#!/bin/sh\n"}, compression)
    source = fetch(download, url_of(site, data, "suite-1.2.tar"))
    assert (source.path.name, source.version) == ("s", "1.2")
    assert (source.path / "configure.ac").stat().st_mtime == 1000
    assert os.access(source.path / "configure", os.X_OK)


def test_a_changed_archive_is_noticed_and_leaves_nothing_of_the_old(fetch, site):
    first = fetch(download, url_of(site))
    assert fetch(download, url_of(site)).identity == first.identity
    second = fetch(download, url_of(site, archive({"suite-1.2/b.txt": "two"})))
    assert second.identity != first.identity
    assert os.listdir(second.path) == ["b.txt"]


def test_a_large_old_archive_is_fetched_again_only_if_its_headers_change(fetch, site):
    def offer(letter, date):
        data = archive({"s/a": letter * 5_000_000}, "")
        return url_of(site, lambda handler: handler.answer(200, data, {"Last-Modified": date}))

    first = fetch(download, offer("a", "Mon, 01 Jan 2018 00:00:00 GMT"))
    assert fetch(download, offer("b", "Mon, 01 Jan 2018 00:00:00 GMT")).identity == first.identity
    assert fetch(download, offer("b", "Sun, 01 Jan 2017 00:00:00 GMT")).identity != first.identity


def test_a_checksum_is_verified_and_then_spares_the_server(fetch, site, tmp_path):
    with pytest.raises(Failed, match="wrong sha256 checksum"):
        fetch(download, url_of(site) + f"download_checksum = {'0' * 64}")
    keys = url_of(site) + f"download_md5 = {hashlib.md5(SUITE).hexdigest().upper()}"
    fetch(download, keys, cache=tmp_path / "cache")
    site.requests.clear()
    assert (fetch(download, keys, "another scratch", cache=tmp_path / "cache").path / "a.txt").read_text() == "one"
    assert not site.requests
    with pytest.raises(ConfigError, match="expected an MD5"):
        fetch(download, url_of(site) + f"download_checksum = sha256:{'0' * 32}")


def test_tls_is_verified_and_never_dropped(fetch, site, tmp_path):
    tls, authority = certified(tmp_path)
    with serve(tls) as secure:
        with pytest.raises(Failed, match="CERTIFICATE_VERIFY_FAILED"):
            fetch(download, url_of(secure))
        assert fetch(download, url_of(secure), env={"SSL_CERT_FILE": authority}).version == "1.2"
        keys = url_of(secure, lambda handler: handler.answer(302, b"", {"Location": f"{site.url}/x"}))
        with pytest.raises(Failed, match="redirect from HTTPS"):
            fetch(download, keys, env={"SSL_CERT_FILE": authority})
    assert not site.requests


def test_a_password_goes_only_to_its_own_server_and_is_kept_nowhere(fetch, site, mtt):
    site.login = "ann:p@ss/word"
    with serve() as mirror:
        mirror.pages["/there"] = SUITE
        keys = url_of(site, lambda handler: handler.answer(302, b"", {"Location": f"{mirror.url}/there"}))
        source = fetch(download, keys.replace("://", "://ann:p%40ss%2Fword@"))
    assert "Authorization" not in mirror.requests[0][1]
    assert "word" not in str(source.info)
    assert not holders("word", mtt.scratch)
    with pytest.raises(Failed, match="HTTP 401"):
        fetch(download, keys)


def test_proxies_are_tried_in_turn_and_the_ini_beats_the_environment(fetch, site):
    with serve() as broken, serve() as proxy:
        broken.default, proxy.default = lambda handler: handler.answer(502, b""), SUITE
        keys = f"download_url = {site.url}/s.tgz\n"
        fetch(download, keys, env={"http_proxy": proxy.url})
        fetch(download, keys + f"[MTT]\nhttp_proxy = {broken.url}, {proxy.url}", env={"http_proxy": site.url})
        fetch(download, url_of(site), env={"http_proxy": proxy.url, "no_proxy": "127.0.0.1"})
    assert [path for path, _ in proxy.requests] == [f"{site.url}/s.tgz"] * 2
    assert (len(broken.requests), len(site.requests)) == (1, 1)


def redirect(location):
    return lambda handler: handler.answer(302, b"", {"Location": location})


def test_each_redirect_chooses_its_proxy_which_gets_its_own_login(fetch, site):
    with serve() as proxy, serve() as mirror:
        proxy.default = SUITE
        address = proxy.url.removeprefix("http://")
        env = {"http_proxy": f"bob:p%40ss@{address}", "no_proxy": site.url.removeprefix("http://")}
        fetch(download, url_of(site, redirect(f"{mirror.url}/a b")), env=env)
    ((path, headers),) = proxy.requests
    assert (path, headers["Proxy-Authorization"]) == (f"{mirror.url}/a%20b", "Basic Ym9iOnBAc3M=")
    assert "Proxy-Authorization" not in site.requests[0][1]


def test_https_is_tunnelled_through_a_proxy(fetch, site, tmp_path):
    tls, authority = certified(tmp_path)
    site.default = tunnel
    with serve(tls) as secure:
        secure.login = "ann:pässword"
        keys = url_of(secure) + "download_username = ann\ndownload_password = pässword"
        with pytest.raises(Failed, match="CERTIFICATE_VERIFY_FAILED"):
            fetch(download, keys, env={"https_proxy": site.url})
        assert fetch(download, keys, env={"https_proxy": site.url, "SSL_CERT_FILE": authority}).version == "1.2"
    assert ["Authorization" in headers for _, headers in site.requests] == [False, False]


def test_a_file_url_is_read_but_no_redirect_leads_to_one(fetch, site, tmp_path):
    path = tmp_path / "a suite-1.2.tgz"
    path.write_bytes(SUITE)
    assert fetch(download, f"download_url = file://{path}").version == "1.2"
    with pytest.raises(Failed, match="No such file"):
        fetch(download, f"download_url = file://{path}.gone")
    with pytest.raises(Failed, match="refusing a redirect"):
        fetch(download, url_of(site, redirect(path.as_uri())))
    with pytest.raises(Failed, match="redirects"):
        fetch(download, url_of(site, redirect("suite-1.2.tar.gz")))


def test_ftp_goes_through_its_proxy(fetch, site):
    site.default = SUITE
    url = site.url.replace("http", "ftp") + "/s.tgz"
    fetch(download, f"download_url = {url}", env={"ftp_proxy": site.url})
    assert site.requests[0][0] == url


def test_an_archive_labelled_as_gzip_encoded_keeps_its_bytes(fetch, site):
    keys = url_of(site, lambda handler: handler.answer(200, SUITE, {"Content-Encoding": "gzip"}))
    assert fetch(download, keys).identity == hashlib.sha256(SUITE).hexdigest()


def test_the_steps_python_variables_do_not_reach_the_transfer(fetch, site, mtt):
    folder = mtt.write("other/urllib3.py", "raise SystemExit(1)").parent
    assert fetch(download, url_of(site), env={"PYTHONPATH": str(folder), "PYTHONHOME": str(folder)}).version == "1.2"


def test_a_cut_transfer_is_tried_again_but_a_missing_file_is_not(fetch, site):
    def cut_once(handler):
        handler.answer(200, SUITE[: 20 if len(site.requests) == 1 else None], {"Content-Length": len(SUITE)})

    assert fetch(download, url_of(site, cut_once)).identity == hashlib.sha256(SUITE).hexdigest()
    with pytest.raises(Failed, match="HTTP 404"):
        fetch(download, url_of(site, None))
    assert len(site.requests) == 3


def drip(size):
    def page(handler):
        handler.answer(200, b"", {"Content-Length": 10**9})
        while not handler.server.closing.wait(0.02):
            handler.wfile.write(b"x" * size)

    return page


@pytest.mark.parametrize(
    ("page", "limit", "words"),
    [
        (never_answer, "download_stall_timeout", "next to nothing"),
        (drip(1), "download_stall_timeout", "next to nothing"),
        (drip(20000), "download_timeout", "not finished"),
    ],
)
def test_a_slow_server_is_given_up(fetch, site, page, limit, words):
    with pytest.raises(TimedOut, match=words):
        fetch(download, url_of(site, page) + f"{limit} = 0.3\ndownload_retries = 0")


def test_a_signal_ends_a_download(mtt, site):
    process = mtt.start(f"[Test get: a]\nmodule = Download\n{url_of(site, never_answer)}", env={"no_proxy": "*"})
    while not site.requests and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(signal.SIGTERM)
    ran = mtt.wait(process, 20)
    assert (ran.status, ran.result("a").status) == (143, "cancelled")


def link(target, kind=tarfile.SYMTYPE):
    return {"type": kind, "linkname": target}


@pytest.mark.parametrize(
    "members",
    [
        [("../../../outside/new", "x")],
        [("{outside}/new", "x")],
        [("s/door", link("{outside}")), ("s/door/new", "x")],
        [("s/door", link("{outside}")), ("s/door/new", link("anywhere"))],
        [("s/a", link("{outside}/old", tarfile.LNKTYPE)), ("s/a", "x")],
        [("s/door", link("{outside}")), ("s/a", link("s/door/old", tarfile.LNKTYPE))],
        [(".", link("{outside}"))],
    ],
)
def test_nothing_is_unpacked_outside(fetch, mtt, members):
    outside = mtt.write("outside/old", "untouched").parent
    for _, member in members:
        if isinstance(member, dict):
            member["linkname"] = member["linkname"].format(outside=outside)
    (mtt.folder / "s.tgz").write_bytes(archive([(name.format(outside=outside), member) for name, member in members]))
    with pytest.raises(Failed, match="cannot unpack"):
        fetch(tarball, "tarball_filename = s.tgz")
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"old": "untouched"}


def test_links_and_loose_files_are_kept(fetch, mtt):
    members = {"./a": {"text": "x", "mode": 0o4555}, "./b": link("a"), "./c": link("./a", tarfile.LNKTYPE)}
    (mtt.folder / "s.tgz").write_bytes(archive(members))
    tree = fetch(tarball, "tarball_filename = s.tgz").path
    assert [(tree / name).read_text() for name in "abc"] == ["x"] * 3
    assert (tree / "a").stat().st_mode & 0o7777 == 0o755


@pytest.mark.parametrize("data", [b"<html>Log in</html>", b"", SUITE[:-30], SUITE[:-8] + bytes(8)], ids=range(4))
def test_a_damaged_archive_fails_every_time(fetch, mtt, data):
    (mtt.folder / "s.tgz").write_bytes(data)
    for _ in range(2):
        with pytest.raises(Failed, match=r"s\.tgz"):
            fetch(tarball, "tarball_filename = s.tgz")


@pytest.mark.parametrize(
    ("name", "version"),
    [
        ("openmpi-4.1.6rc1.tar.bz2", "4.1.6rc1"),
        ("mvapich2-2.3.tgz", "2.3"),
        ("osu-micro-benchmarks-4.4.1.tar.gz", "4.4.1"),
        ("v1.2.tar.xz", "v1.2"),
        ("tests.tar", "tests"),
    ],
)
def test_version_in_a_name(name, version):
    assert version_in(name) == version


def test_a_snapshot_is_checked_against_what_is_published(fetch, site):
    keys = f"ompi_snapshot_url = {publish_snapshot(site, 'main-1', {'a': 'x'})}/"
    assert fetch(snapshot, keys).version == "main-1"
    site.pages["/nightly/build-openmpi-main-1.json"] = b'{"files": {"openmpi-main-1.tar.gz": {"sha1": "%s"}}}' % (
        b"0" * 40
    )
    with pytest.raises(Failed, match="wrong sha1"):
        fetch(snapshot, keys)
    site.pages["/nightly/latest_snapshot.txt"] = b"../../etc"
    with pytest.raises(Failed, match="does not hold a version"):
        fetch(snapshot, keys)


def test_the_version_file_skips_a_snapshot_only_after_a_whole_run(mtt, site):
    ini = f"""
        [MPI get: nightly]
        module = OMPI_Snapshot
        ompi_snapshot_url = {publish_snapshot(site, "main-1", {"a": "x"})}
        ompi_snapshot_version_file = tested
        [Step: test]
        needs = MPI get: nightly
        command = touch {mtt.folder}/started; sleep @pause@
        """
    mtt.env["no_proxy"] = "*"
    process = mtt.start(ini, "pause=60")
    while not (mtt.folder / "started").exists() and process.poll() is None:
        time.sleep(0.01)
    process.terminate()
    mtt.wait(process)
    assert mtt.run(ini, "pause=0").result("test").status == "pass"
    assert (mtt.folder / "tested").read_text() == "main-1\n"
    assert "main-1 has been tested already" in mtt.run(ini, "pause=0").result("test").reason
    assert mtt.run(ini, "pause=0", "--force").result("test").status == "pass"


def test_an_ftp_password_may_hold_any_character(fetch):
    heard = []

    class Refusing(socketserver.StreamRequestHandler):
        def handle(self):
            for answer in (b"220 hello\r\n", b"331 password\r\n"):
                self.wfile.write(answer)
                heard.append(self.rfile.readline().strip())
            self.wfile.write(b"530 no\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"ftp://me:p%40ss%2Fword@127.0.0.1:{server.server_address[1]}/s.tgz"
        with pytest.raises(Failed, match="530"):
            fetch(download, f"download_url = {url}\ndownload_retries = 0")
    assert heard == [b"USER me", b"PASS p@ss/word"]


def test_a_snapshot_that_was_tested_says_how_old_it_is(fetch, site, tmp_path):
    url = publish_snapshot(site, "main-1", {"a": "x"})
    date = {"Last-Modified": formatdate(time.time() - 120.5 * 86400, usegmt=True)}
    site.pages["/nightly/latest_snapshot.txt"] = lambda handler: handler.answer(200, b"main-1", date)
    (tmp_path / "tested").write_text("main-1\n")
    with pytest.raises(Skip, match=r"published on \d{4}-\d\d-\d\d, 120 d 12 h ago"):
        fetch(snapshot, f"ompi_snapshot_url = {url}\nompi_snapshot_version_file = {tmp_path}/tested")


def test_a_busy_server_is_left_alone_for_as_long_as_it_asks(fetch, site):
    url = publish_snapshot(site, "main-1", {"a": "x"})
    asked = []

    def busy_at_first(handler):
        asked.append(time.monotonic())
        handler.answer(429 if len(asked) == 1 else 200, b"main-1", {"Retry-After": 2})

    site.pages["/nightly/latest_snapshot.txt"] = busy_at_first
    assert fetch(snapshot, f"ompi_snapshot_url = {url}").version == "main-1"
    assert asked[1] - asked[0] >= 2
