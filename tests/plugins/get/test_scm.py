import os
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mttpy.api import ConfigError, Failed, TimedOut
from mttpy_plugins.get import scm
from plugins.get.sites import commit, git, holders, never_answer


@pytest.fixture
def origin(tmp_path):
    commit(tmp_path / "origin", {"configure": "made", "configure.ac": "source", "a": "1"}, "First")
    return tmp_path / "origin"


def keys(url, rev="", more=""):
    return f"scm_module = Git\nscm_url = {url}\nscm_rev = {rev}\n{more}"


@pytest.mark.parametrize("mode", ["plain", "cache", "shallow"])
def test_a_branch_tag_commit_or_other_ref_is_checked_out(fetch, origin, tmp_path, mode):
    first = git(origin, "rev-parse", "HEAD")
    git(origin, "tag", "-am", "release", "v1.0")
    git(origin, "checkout", "--detach")
    request = commit(origin, {"a": "request"})
    git(origin, "update-ref", "refs/pull/7/head", request)
    git(origin, "checkout", "-b", "topic/x", first)
    topic = commit(origin, {"a": "topic"})
    git(origin, "checkout", "main")
    newest = commit(origin, {"a": "2"}, "Fix &shell(x) \x1b[31mnow")
    cache = tmp_path / "cache" if mode == "cache" else None
    wanted = {"v1.0": first, "topic/x": topic, first[:8]: first, "pull/7/head": request, "main~1": first, "": newest}
    for rev, expected in wanted.items():
        source = fetch(scm, keys(f"file://{origin}/", rev, f"scm_shallow = {int(mode == 'shallow')}"), cache=cache)
        assert source.identity == source.info["commit"] == git(source.path, "rev-parse", "HEAD") == expected
        assert (source.path / "a").read_text() == git(origin, "show", f"{expected}:a")
    assert source.info["title"] == "Fix &shell(x) now"
    assert git(source.info["repository"], "rev-list", "--count", "HEAD") == ("1" if mode == "shallow" else "2")


def test_the_tree_follows_the_server_and_keeps_make_quiet(fetch, origin):
    first = fetch(scm, f"git_url = {origin}\ngit_r = main")
    assert fetch(scm, keys(origin, "main")).identity == first.identity
    git(origin, "checkout", "--orphan", "rewritten")
    commit(origin, {"a": None, "configure.ac": "new"})
    git(origin, "branch", "-M", "main")
    second = fetch(scm, keys(origin, "main"))
    assert second.identity != first.identity
    assert sorted(os.listdir(second.path)) == [".git", "configure", "configure.ac"]
    assert (second.path / "configure").stat().st_mtime == (second.path / "configure.ac").stat().st_mtime
    assert git(second.path, "status", "--porcelain", "--branch") == "## main"


def test_a_branch_that_is_gone_is_an_error_not_its_old_commit(fetch, origin):
    git(origin, "branch", "topic")
    fetch(scm, keys(origin, "topic"))
    git(origin, "branch", "-m", "topic", "topics")
    with pytest.raises(Failed, match="no branch, tag or commit 'topic'; did you mean 'topics'"):
        fetch(scm, keys(origin, "topic"))


def test_a_missing_repository_is_told_in_gits_words(fetch, tmp_path):
    with pytest.raises(Failed, match=r"nowhere: .* does not appear to be a git repository"):
        fetch(scm, keys(tmp_path / "nowhere"))


@pytest.mark.parametrize(("url", "rev"), [("--upload-pack=true", ""), ("/x", "--upload-pack=true")])
def test_text_never_becomes_an_option(fetch, url, rev):
    with pytest.raises(ConfigError, match="cannot start with '-'"):
        fetch(scm, keys(url, rev))


def test_the_repository_of_a_calling_git_hook_is_left_alone(fetch, origin, tmp_path):
    own = commit(tmp_path / "own", {"mine": "x"})
    fetch(scm, keys(origin), env={"GIT_DIR": str(tmp_path / "own/.git"), "GIT_WORK_TREE": str(tmp_path / "own")})
    assert git(tmp_path / "own", "rev-list", "--all") == own


def test_submodules_come_when_asked_for(fetch, origin, tmp_path):
    commit(tmp_path / "inner", {"b": "inner"})
    git(origin, "submodule", "add", str(tmp_path / "inner"), "inner")
    commit(origin, {})
    asked = "scm_subcommand_arguments = --recursive -c protocol.file.allow=always"
    full = fetch(scm, keys(origin, more=asked))
    assert (full.path / "inner/b").read_text() == "inner"
    bare = fetch(scm, keys(origin))
    assert bare.identity != full.identity
    assert not (bare.path / "inner/b").exists()


def test_jobs_share_a_mirror(fetch, origin, tmp_path):
    with ThreadPoolExecutor() as pool:
        sources = list(pool.map(lambda name: fetch(scm, keys(origin), name, cache=tmp_path / "cache"), "abc"))
    assert {source.identity for source in sources} == {git(origin, "rev-parse", "HEAD")}
    assert len(os.listdir(tmp_path / "cache/git")) == 1


def test_a_get_that_was_killed_is_done_again(mtt, origin):
    """A filter holds git up in the middle of its checkout, with the index locked."""
    commit(origin, {".gitattributes": "a filter=slow"})
    ini = f"[Test get: a]\nmodule = SCM\n{keys(origin)}\nscm_command_arguments = @hold@\n"
    process = mtt.start(ini, f"""hold='-c "filter.slow.smudge=touch {mtt.folder}/held; sleep 60"'""")
    while not (mtt.folder / "held").exists() and process.poll() is None:
        time.sleep(0.01)
    process.kill()
    mtt.wait(process)
    again = mtt.run(ini).result("a")
    assert (again.status, git(again.info["repository"], "status", "--porcelain")) == ("pass", "")


@pytest.fixture
def spied(mtt):
    """An environment in which the arguments of each tool are recorded."""
    for tool in ("git", "svn", "hg"):
        mtt.write(f"bin/{tool}", f'#!/bin/sh\necho "$*" >> {mtt.scratch}/arguments\nexec /usr/bin/{tool} "$@"\n')
    return {"PATH": f"{mtt.folder}/bin:{os.environ['PATH']}"}


@pytest.mark.parametrize("where", ["url", "key", "file"])
def test_a_git_password_is_used_and_kept_nowhere(fetch, origin, site, mtt, spied, where):
    git(origin, "update-server-info")
    site.pages = {
        f"/r/{p.relative_to(origin / '.git')}": p.read_bytes()
        for p in origin.rglob("*")
        if p.is_file() and ".git" in p.parts
    }
    site.login = "ann:s3cr$t'x"
    mtt.write(".gitconfig", f"[credential]\nhelper = store --file {mtt.scratch}/stored\n")
    mtt.write("password", "s3cr$t'x\r\n")
    login = {"url": "", "key": "scm_password = s3cr$t'x", "file": "scm_password_file = password"}[where]
    url = f"{site.url}/r".replace("://", "://ann:s3cr%24t'x@" if where == "url" else "://ann@")
    source = fetch(scm, keys(url, more=login), env=spied)
    assert source.identity == git(origin, "rev-parse", "HEAD")
    assert "fetch" in (mtt.scratch / "arguments").read_text()
    assert not holders("s3cr", mtt.scratch)
    assert "s3cr" not in str(source)
    with pytest.raises(Failed, match="terminal prompts disabled"):
        fetch(scm, keys(f"{site.url}/r"))


@pytest.mark.parametrize("tool", ["Git", "SVN", "Mercurial"])
def test_a_server_that_never_answers_is_given_up(fetch, site, require, tool):
    require("svn", "hg")
    site.default = never_answer
    with pytest.raises(TimedOut, match="timed out"):
        fetch(scm, f"scm_module = {tool}\nscm_url = {site.url}/r\nscm_connect_timeout = 0.3")


def test_subversion(fetch, mtt, require, spied):
    require("svn", "svnadmin", "svnserve")
    repository = mtt.folder / "svn"
    subprocess.run(["svnadmin", "create", repository], check=True)
    mtt.write("svn/conf/svnserve.conf", "[general]\nanon-access = none\npassword-db = passwd\n")
    mtt.write("svn/conf/passwd", "[users]\nann = s3cret\n")

    def add(path):
        subprocess.run(["svn", "import", "-qm", "x", mtt.write("f", path), f"file://{repository}/{path}"], check=True)

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    serving = ["svnserve", "-d", "--foreground", "--listen-host=127.0.0.1", f"--listen-port={port}", "-r", repository]
    with subprocess.Popen(serving) as server:
        try:
            lines = f"svn_url = svn://ann:s3cret@127.0.0.1:{port}/trunk\nsvn_retries = 3\n"
            add("trunk/a")
            first = fetch(scm, lines, env=spied)
            add("elsewhere/b")
            assert fetch(scm, lines).identity == first.identity
            add("trunk/c")
            assert (fetch(scm, lines).version, sorted(os.listdir(first.path))) == ("r3", ["a", "c"])
            assert os.listdir(fetch(scm, lines + "svn_r = 1").path) == ["a"]
        finally:
            server.terminate()
    assert not holders("s3cret", mtt.scratch)


def test_a_mercurial_password_is_used_and_kept_nowhere(fetch, site, mtt, spied, require):
    require("hg")
    site.login = "ann:s3cret"
    with pytest.raises(Failed, match="404"):  # past the login
        fetch(scm, f"hg_url = {site.url.replace('://', '://ann:s3cret@')}/r", env=spied)
    assert not holders("s3cret", mtt.scratch)


def test_mercurial(fetch, mtt, require):
    require("hg")
    repository = mtt.folder / "hg"
    subprocess.run(["hg", "init", repository], check=True)

    def change(text):
        mtt.write("hg/a", text)
        subprocess.run(["hg", "-R", repository, "commit", "-Aqm", f"Say {text}", "-u", "test"], check=True)

    change("one")
    first = fetch(scm, f"hg_url = {repository}")
    change("two")
    second = fetch(scm, f"hg_url = {repository}")
    assert (second.info["title"], (second.path / "a").read_text()) == ("Say two", "two")
    assert fetch(scm, f"hg_url = {repository}\nhg_rev = 0").identity == first.identity != second.identity


@pytest.mark.parametrize(("servers", "default"), [("sha1", "sha256"), ("sha256", "sha1")])
def test_the_defaults_of_git_3_and_a_calling_hook_do_no_harm(fetch, mtt, tmp_path, servers, default):
    origin = tmp_path / "origin"
    git(tmp_path, "init", f"--object-format={servers}", "origin")
    git(origin, "commit", "--allow-empty", "-m", "First")
    settings = mtt.write("gitconfig", "[safe]\nbareRepository = explicit\n[init]\ndefaultRefFormat = reftable\n")
    mtt.env |= {"GIT_DEFAULT_HASH": default, "GIT_CONFIG_GLOBAL": str(settings), "GIT_QUARANTINE_PATH": str(tmp_path)}
    for _ in range(2):
        assert fetch(scm, keys(origin), cache=tmp_path / "cache").identity == git(origin, "rev-parse", "HEAD")
