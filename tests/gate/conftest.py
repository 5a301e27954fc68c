import subprocess

import pytest

INI = """
[Test get: lib]
module = SCM
git_url = {url}
[Test build: lib]
test_get = lib
module = Shell
shell_build_command = sh ./build
[Test run: suite]
test_build = lib
simple_all:tests = &find_executables("t")
np = 1
"""


class Library:
    """A git repository whose tests are shell scripts. Each launch notes its side and its name."""

    def __init__(self, mtt):
        self.mtt = mtt
        self.path = mtt.folder / "lib.git"
        self.launches = mtt.folder / "launches"
        self.ini = INI.format(url=self.path)
        self.path.mkdir()
        self.git("init", "-q", "-b", "main")
        self.main(build="true", good="true")

    def git(self, *words):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", *words]
        return subprocess.run(command, cwd=self.path, check=True, capture_output=True, text=True).stdout.strip()

    def main(self, **files):
        if files.get("good") is None:
            self.git("checkout", "-q", "main")
        return self._commit("main", files)

    def push(self, **files):
        """A new pull request from the tip of main. None removes a test."""
        self.git("checkout", "-q", "--detach", "main")
        self.git("update-ref", "refs/pull/12/head", self._commit("branch", files))
        self.git("checkout", "-q", "main")

    def _commit(self, side, files):
        (self.path / "side").write_text(side)
        for name, text in files.items():
            if name == "build":
                (self.path / name).write_text(text)
            elif text is None:
                (self.path / "t" / name).unlink()
            else:
                self.mtt.write(f"lib.git/t/{name}", f"#!/bin/sh\necho $(cat side) {name} >> {self.launches}\n{text}\n")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", side)
        return self.git("rev-parse", "HEAD")

    def gate(self, *arguments, more="", env={}):  # noqa: B006
        self.launches.write_text("")
        return self.mtt.run(self.ini + more, "scm_rev=pull/12/head", *arguments, "--against", "scm_rev=main", env=env)

    def launched(self, side):
        return [line.split()[1] for line in self.launches.read_text().splitlines() if line.startswith(side)]

    def nth(self, name, *failing):
        """A test that fails on these of its launches, counted on each side."""
        count = f'$(grep -c "^$(cat side) {name}$" {self.launches})'
        return f"case {count} in {'|'.join(map(str, failing))}) echo error: race; exit 1;; esac"


@pytest.fixture
def lib(mtt, require):
    require("git")
    return Library(mtt)
