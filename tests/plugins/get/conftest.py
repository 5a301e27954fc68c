import typing

import pytest

from plugins.get.sites import serve


@pytest.fixture
def site():
    with serve() as server:
        yield server


@pytest.fixture
def fetch(mtt, mtt_step):
    """Call a get module with these keys, each time in the same folder."""

    def call(module, lines, folder="work", env=None, **context):
        (mtt.scratch / folder).mkdir(parents=True, exist_ok=True)
        step = mtt_step(lines, cwd=mtt.scratch / folder, **context)
        step = step.replace(env={**step.env, "no_proxy": "", "HOME": str(mtt.folder), **(env or {})})
        keys = typing.get_type_hints(module.mtt_mpi_get)["keys"]
        return module.mtt_mpi_get(step, step.scope.bind(keys))

    mtt.env = {name: value for name, value in mtt.env.items() if not name.lower().endswith("_proxy")}
    return call
