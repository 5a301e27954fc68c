import importlib
from pathlib import Path

import pytest

from mttpy.api import Exit, Result
from mttpy.extensions.plugin import key_class


@pytest.fixture(scope="session")
def sample():
    return lambda name: (Path(__file__).parents[2] / "samples" / name).read_text()


@pytest.fixture
def analyze(mtt_step, tmp_path):
    """`analyze("osu", TEXT, "key = value")` gives the findings for a test that printed TEXT."""
    steps = {}

    def run(module, text, lines="", code=0, dropped=0, silence=0.0, **fields):
        hook = importlib.import_module(f"mttpy_plugins.analyze.{module}").mtt_test_analyze
        log = tmp_path / "test.log"
        log.write_bytes(text if isinstance(text, bytes) else text.encode())
        step = steps.get(lines) or steps.setdefault(lines, mtt_step(lines))
        step = step.replace(exit=Exit(code, dropped=dropped, silence=silence))
        result = Result("id", "step", "Step: t", "t", "pass" if code == 0 else "fail", exit_code=code, log=str(log))
        keys = key_class(hook)
        return hook(step=step, result=result._replace(**fields), **({"keys": step.scope.bind(keys)} if keys else {}))

    return run
