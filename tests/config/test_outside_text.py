"""Text from outside the INI is never evaluated, however it travels."""

import pytest

TRAP = "&create_file(sprung)"
TEXTS = [
    TRAP,
    f'", {TRAP}, "',
    f"', {TRAP}, '",
    f"x), {TRAP}, (y",
    "@trap@ @!trap@",
    'a\\\\b \\" \\& $ENV{HOME} $x\\',
    "'; open(F, '>sprung'); '",
    '@{[ open(F, ">sprung") ]}',
    "open F, q{>sprung}",
]
ROUTES = [
    "&getenv(T)",
    "@t@",
    "@!t@",
    "&stringify(@t@)",
    '&stringify("@t@")',
    "&stringify('@t@')",
    '&stringify("$ENV{T}")',
    '&if(1, "" . &get_ini_val(cfg, t), no)',
    "&enumerate(@t@)",
    '&enumerate_ex("&val(i)", i => [@t@])',
    '&preg_replace("^", "", @t@)',
    "&strstr('.', &cat(title))",
    "&shell('cat title')",
    "@given@",
    "&perl(@t@)",
    "&perl(\"'@t@'\")",
    "&perl('\"@t@\"')",
]


@pytest.mark.parametrize("route", ROUTES)
def test_it_arrives_as_it_was(ini, require, route):
    require("perl")
    for text in TEXTS:
        ini.write("title", text)
        more = f"t = &getenv(T)\ntrap = {TRAP}"
        assert ini.values(route, more, env={"T": text}, variables={"given": text}) == [text]
        assert not (ini.scratch / "sprung").exists()


def test_it_cannot_complete_a_call_or_a_variable(ini):
    value = '&stringify("&", &getenv(F), "(sprung) @", &getenv(V), "@")'
    assert ini.values(value, "key = read", env={"F": "create_file", "V": "key"}) == ["&create_file(sprung) @key@"]


def test_it_still_counts_as_a_number(ini):
    assert ini.values("&sum(@n@ * 2, @n@-1) &perl('@n@ + 1')", "n = &getenv(N)", env={"N": "4"}) == ["11 5"]
