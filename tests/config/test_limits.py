"""Past a limit, a value is refused by name; and no text at all gives anything but a value or a ConfigError."""

import contextlib
import random

import pytest

from mttpy.api import ConfigError


def doubling(leaf, form="@a{0}@@a{0}@"):
    return "".join(f"a{level} = {form.format(level + 1)}\n" for level in range(60)) + f"a60 = {leaf}"


@pytest.mark.parametrize(
    ("value", "more"),
    [
        ("&step(1, 100)" * 6, ""),
        ("&step(1, 1e12)", ""),
        ("&sum(1..1e12)", ""),
        ('&stringify("x" x 1e12)', ""),
        ("&sum(9**9**9)", ""),
        ('&array_fill(1e6, "x" x 1e6)', ""),
        ("&prime(1, 1e12)", ""),
        ("&random_string(1e12)", ""),
        ('&create_hostlist("n[1-99999999999]", 1)', ""),
        ('&enumerate_ex(x, a, "&step(1, 1e4)", b, "&step(1, 1e4)")', ""),
        ("&sum(" * 500 + ")" * 500, ""),
        ('&enumerate("a\\x40!v\\x40")', ""),
        ('&stringify("\\x40!v\\x40")', ""),
        ("@a0@", doubling("x")),
        ("@a0@", doubling("&step(1, 2)")),
        ("@a0@", doubling("&enumerate('')")),
        ("@!a0@", doubling("", "@!a{0}@@!a{0}@")),
    ],
    ids=lambda text: text[:30],
)
def test_it_is_refused_by_name(ini, value, more):
    with pytest.raises(ConfigError, match=r"case\.ini:\d+: \[cfg\] (v|a\d+): .*(limit|too )"):
        ini.values(value, more)


def test_a_million_variants_are_within_the_limit(ini):
    variants = ini.variants("&step(1, 1000) &step(1, 1000)")
    assert (len(variants), variants[-1].text) == (10**6, "1000 1000")


PURE = "sum divide if eq enumerate split step pow log increment regexp mtt_switch evaluate val get_ini_val min prepend"
SYMBOLS = r"""( ) ) ) , , , [ ] ' " \ & @ @a@ @!a@ @l@ @v@ . .. x ** / % - ! ? : || => $ENV{A} $x 0 1 2 08 0x 1e999"""
PIECES = [
    *(f"&{name}(" for name in PURE.split()),
    *SYMBOLS.split(),
    *["cfg", "a", " ", "é", "\udce9", "\0", "٣", "²", "_"],
]
LINES = ["[a]", "[A]", "[", "]", "k", " = ", "=", "<<", "E", "\\", "\n", "\n", "\r", "#", " ", "\0", "\x0c", "\u2028"]
LINES += ["include_section = a", "include_file = ", "~x", "/", "setenv = 1"]


def test_no_value_gives_a_traceback(ini):
    pick, answered = random.Random(1), 0
    for _ in range(4000):
        value = "".join(pick.choices(PIECES, k=pick.randint(1, 12)))
        with contextlib.suppress(ConfigError):
            texts = ini.values(f"<<END\n{value}\nEND", "a = 3\nl = &enumerate(1, b)")
            assert texts
            "".join(texts).encode(errors="surrogateescape")  # no internal mark is left in it
            answered += 1
    assert answered > 1000


def test_no_file_gives_a_traceback(ini):
    pick, loaded = random.Random(2), 0
    for _ in range(4000):
        with contextlib.suppress(ConfigError):
            ini.load("[s]\n" * pick.randint(0, 1) + "".join(pick.choices(LINES, k=pick.randint(0, 9))))
            loaded += 1
    assert loaded > 500
