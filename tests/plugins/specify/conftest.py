import pytest

from plugins.launch.ranks import AS_ROOT


@pytest.fixture(autouse=True)
def as_root(mtt):
    mtt.env |= AS_ROOT
