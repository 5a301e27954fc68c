"""The language cases: what Perl MTT answers, except where a case says why mttpy differs."""

import json
from pathlib import Path

import pytest

from mttpy.api import ConfigError

CASES = [json.loads(line) for line in Path(__file__).with_name("language.jsonl").read_text("utf-8").splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(ini, case):
    for name, file in case.get("files", {}).items():
        ini.write(f"../{name}" if name.endswith(".inc") else name, file["text"], file["exec"])

    def answer():
        scope = ini.scope(case["ini"], case["section"], case.get("args", ()), case.get("env"))
        return [variant.text for variant in scope.variants(case["key"])]

    if case["expect"] == {"error": True}:
        with pytest.raises(ConfigError):
            answer()
    else:
        places = {"{SCRATCH}": ini.scratch, "{INIDIR}": ini.folder}
        expected = case["expect"]
        for name, path in places.items():
            expected = [text.replace(name, str(path)) for text in expected]
        assert answer() == expected
