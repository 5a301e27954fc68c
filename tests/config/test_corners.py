"""Values that the language cases leave out, with the answers of the Perl client."""

import pytest


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("&next_pwr(0.3)", ["1"]),
        ("&eq(@undefined@)", ["1"]),
        ("&enumerate((a) x 3)", ["a", "a", "a"]),
        ("&enumerate((1, 2) x 2)", ["1", "2", "1", "2"]),
        ("&enumerate('a' x 2)", ["aa"]),
    ],
)
def test_corner(ini, value, expected):
    assert ini.values(value) == expected
