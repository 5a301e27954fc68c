"""Key classes, and a site's own funclets."""

from pathlib import Path
from typing import Literal

import pytest

from mttpy.api import ConfigError, Duration, Keys, Names, key
from mttpy.config.binding import describe


class Sample(Keys):
    url: str = key("Where.")
    timeout: Duration | None = key("How long.", default=None, aliases=["limit"])
    pass_: bool = key("Whether.", default=False)
    count: int = key("How many.", default=1)
    mode: Literal["fast", "long"] = key("How.", default="fast")
    names: Names = key("Who.", default=())
    folder: Path | None = key("In what.", default=None)
    pin: int = key("A secret.", default=0, secret=True)


def bind(ini, lines, prefix=""):
    return ini.scope(f"[cfg]\n{lines}\n").bind(Sample, prefix)


def test_values_are_converted(ini):
    keys = bind(ini, "url = u \nlimit = 1h\npass = ON\ncount =\nmode = LONG\nnames = &enumerate('a, b', c)\nfolder = d")
    assert (keys.url, keys.timeout, keys.pass_, keys.count) == ("u", 3600, True, 1)
    assert (keys.mode, keys.names, keys.folder) == ("long", ("a", "b", "c"), ini.scratch / "d")


def test_a_prefixed_key_beats_the_plain_one(ini):
    keys = bind(ini, "url = u\ntimeout = 1\ng:limit = 2\ncount = 5\ng:count =", "g:")
    assert (keys.timeout, keys.count) == (2, 1)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("url = u\ntimeout = 1x", r"case.ini:3: \[cfg\] timeout = '1x': expected a duration"),
        ("url = u\nmode = lng", "did you mean 'long'"),
        ("url = u\ncount = 1.5", "whole number"),
        ("url = &step(1, 2)", "takes one value"),
        ("urll = u", "case.ini:2: .* did you mean 'url'"),
        ("url =", "url is empty"),
        ("url = u\npin = hunter2", "pin: expected"),
    ],
)
def test_mistakes_name_their_line(ini, lines, message):
    with pytest.raises(ConfigError, match=message):
        bind(ini, lines)


def test_lists_in_several_keys_multiply_and_can_be_pinned(ini):
    scope = ini.scope("[cfg]\nn = &step(1, 2)\nurl = u@n@\ncount = @n@\nmode = &enumerate(fast, long)\n")
    bound = scope.bind_variants(Sample)
    assert len({(keys.url, keys.count, keys.mode) for keys, _ in bound}) == 8
    for keys, choices in bound:
        assert [(vars(again), same) for again, same in scope.bind_variants(Sample, choices)] == [(vars(keys), choices)]


def test_describe():
    assert [(info.name, info.type) for info in describe(Sample)][1:3] == [("timeout", "duration"), ("pass", "switch")]


def test_site_funclets_come_from_files_and_inline_text(ini):
    ini.write("../Site.py", "from mttpy.api import funclet\n@funclet()\ndef twice(n: int): return 2 * n\n")
    site = '[MTT]\nfunclet_files = &stringify(Site, ".py")\nfunclet_inline = <<E\ndef pair(a): return [a, a + "!"]\nE'
    assert ini.values("&twice(2) &Site::twice(3) &pair(x)", site) == ["4 6 x", "4 6 x!"]


def test_a_site_funclet_that_raises_is_named(ini):
    with pytest.raises(ConfigError, match=r"case.ini:2: \[cfg\] v: &bad\(\): KeyError"):
        ini.values("&bad()", "[MTT]\nfunclet_inline = def bad(): return {}[1]")


def test_perl_funclets_are_told_how_to_convert(ini):
    with pytest.raises(ConfigError, match=r"case.ini:6: this is Perl.*def twice"):
        ini.values("&f()", "[MTT]\nfunclet_inline = <<E\n\nsub f {\n  return 1;\n}\nE")
