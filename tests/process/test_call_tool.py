import os

import pytest

from mttpy.api import MttError, call_tool


@pytest.mark.parametrize(
    ("script", "message"), [("echo no >&2; exit 3", "sh failed: no"), ("sleep 99 & sleep 99", "did not answer in 1 s")]
)
def test_a_tool_that_fails_or_hangs_is_an_error(script, message):
    with pytest.raises(MttError, match=message):
        call_tool("sh", "-c", script, env=os.environ, timeout=1)
