import pytest

from mttpy.api import Command
from mttpy.process.secrets import Secrets
from mttpy.process.stop import Stop
from mttpy.process.supervisor import Supervisor


@pytest.fixture
def supervisor():
    supervisor = Supervisor(Stop(), Secrets())
    yield supervisor
    supervisor.close()


def test_the_words_of_a_problem_do_not_retire_a_warden(supervisor, tmp_path):
    channel = supervisor.launch(Command(("./cannot be killed",), tmp_path, {}), background=False)
    channel.listen()
    assert channel.exit.code == 127
    assert "cannot be killed" in channel.exit.problem
    assert channel.alive
