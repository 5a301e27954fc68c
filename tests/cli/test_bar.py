import errno
import io
import re

import pytest

from mttpy.cli.bar import Bar
from mttpy.cli.terminal import Terminal


class Screen(io.StringIO):
    hung_up = False

    def isatty(self):
        return True

    def write(self, text):
        if self.hung_up:
            raise OSError(errno.EIO, "Input/output error")
        return super().write(text)

    def news(self):
        text = re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", self.getvalue())
        self.seek(0)
        self.truncate()
        return text


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "100")
    screen = Screen()
    return Terminal(screen, screen, {})


def test_counts_running_tests_and_lines_above(terminal):
    bar = Bar(terminal)
    terminal.print("[bold]a failure")
    bar.show({"pass": 2, "fail": 1}, 20, 0, [f"[red]t{number}" for number in range(8)])
    shown = terminal.out.news()
    assert re.search(r"\[bold]a failure\n.* 3/20  2 pass  1 fail  \d+ s *\n  \[red]t0\n", shown)
    assert shown.endswith("  [red]t5\n  and 2 more")
    bar.close()


def test_time_left_goes_by_history_and_then_by_pace(terminal, monkeypatch):
    now = 0
    monkeypatch.setattr("rich.console.monotonic", lambda: now)
    bar = Bar(terminal)
    bar.show({}, 10, 300, [])
    assert "0 s, about 5 min 00 s left" in terminal.out.news()
    now = 100
    bar.show({"pass": 1}, 10, 300, [])
    now = 101  # tests that ran side by side end together
    bar.show({"pass": 2}, 10, 300, [])
    assert "1 min 41 s, about 6 min 44 s left" in terminal.out.news()
    bar.close()


@pytest.mark.parametrize("shown_before", [0, 1])
def test_a_terminal_that_hangs_up_raises_nothing(terminal, shown_before):
    bar = Bar(terminal)
    for _ in range(shown_before):
        bar.show({}, 1, 0, [])
    terminal.out.hung_up = True
    terminal.print("lost")
    bar.show({}, 1, 0, [])
    assert terminal.divert is None
    bar.close()
