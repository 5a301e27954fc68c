"""`pytest --mtt FILE.ini`. pytest imports this in every session, so the rest is loaded only when asked for."""

from __future__ import annotations

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("mttpy").addoption
    add("--mtt", action="append", default=[], metavar="FILE", help="collect the tests of this INI file")
    add("--mtt-scratch", metavar="DIR", help="mttpy's work folder (default: ./mtt-scratch)")
    add("--mtt-set", action="append", default=[], metavar="KEY=VALUE", help="an override, such as jobs=auto")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("mtt"):
        from .session import IniSession

        config.pluginmanager.register(IniSession(config), "mttpy-session")
