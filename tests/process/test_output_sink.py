import random

import pytest

from mttpy.api import parse_duration, plain
from mttpy.process.masked_sink import MaskedSink
from mttpy.process.secrets import Secrets, is_secret_name
from mttpy.process.sink import Sink


def through_sink(path, data, chance, limit=10**6, secrets=()):
    sink = Sink(str(path), limit, timestamps=False)
    if secrets:
        known = Secrets()
        for secret in secrets:
            known.add(secret)
        patterns = [(pattern.encode(), start.encode()) for pattern, start in (*known.quoted, *known.words)]
        sink = MaskedSink(sink, f"{path}.d/copy", list(map(str.encode, known.values)), patterns)
    while data:
        size = chance.randint(1, 12)
        sink.write(data[:size])
        data = data[size:]
    sink.close()
    return path.read_bytes()


@pytest.mark.parametrize("seed", range(50))
def test_a_secret_is_masked_however_the_output_is_split(tmp_path, seed):
    chance = random.Random(seed)
    data = b"".join(chance.choices([b"aab12", b"aab", b"a", b" xyzzy ", b"xy", b"\n", b"q1\\$q2"], k=60)) + b"aab12"
    expected = data.replace(b"aab12", b"***").replace(b"xyzzy", b"***").replace(b"q1\\$q2", b"***")
    assert through_sink(tmp_path / "log", data, chance, secrets=["aab12", "xyzzy", "q1$q2"]) == expected
    assert (tmp_path / "log.d/copy").read_bytes() == data


@pytest.mark.parametrize("size", [0, 49, 50, 99, 100, 101, 150, 1000])
def test_head_and_tail_are_exact(tmp_path, size):
    chance = random.Random(size)
    data = chance.randbytes(size)
    gap = b"\n[mttpy: %d bytes are left out here; see max_log_size]\n" % (size - 100)
    assert through_sink(tmp_path / "log", data, chance, 100) == (data if size <= 100 else data[:50] + gap + data[-50:])


def test_which_names_hold_secrets():
    secret = ["GITHUB_TOKEN", "SYSTEM_ACCESSTOKEN", "PGPASSWORD", "scm_password", "AWS_SECRET_ACCESS_KEY", "SLURM_JWT"]
    public = [
        "pass",
        "save_stdout_on_pass",
        "scm_password_cache",
        "TOKEN_FILE",
        "PWD",
        "TOKENIZERS_PARALLELISM",
        "PATH",
    ]
    secret += ["DB_PASS", "MYSQL_PWD", "SSHPASS", "GITHUB_TOKEN_RO", "license_key", "PASS", "PW", "DOCKER_AUTH_CONFIG"]
    public += ["after_each_exec_pass", "break_threshold_pass", "simple_x:pass", "OLDPWD", "UCX_IB_PKEY", "token_size"]
    assert list(filter(is_secret_name, secret + public)) == secret


def test_a_password_in_a_url_is_masked_even_if_it_was_never_learnt():
    text = "https://me:p@ss@host/a ssh://git@host/b http://host:80/c@d ftp://me:a/b@host"
    assert Secrets().redact(text) == "https://me:***@host/a ssh://git@host/b http://host:80/c@d ftp://me:***@host"


def test_plain_text_gives_no_orders_to_a_terminal_or_ci_system():
    assert (
        plain("\x1b[2Ja\0 #\x07#vso[task]\n  ::error::x\r##[group]\udcff") == "a # #vso[task]\n  : :error::x# #[group]?"
    )


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("25m", 1500), ("1H", 3600), ("1h 30m", 5400), ("1:30", 90), ("2:00:00", 7200), ("-1", -1)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds
