import os
import stat
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from mttpy import engine
from mttpy.api import locked
from support import processes_in, stack, statuses, suite, wait_for


def test_a_flood_is_cut_to_head_and_tail_in_flat_memory(mtt):
    process = mtt.start(suite(mtt, flood="printf first; head -c 2G /dev/zero; printf '\\377last'", run="timeout = 0"))
    family, peak = psutil.Process(process.pid), 0
    while process.poll() is None:
        try:
            peak = max(peak, sum(each.memory_info().rss for each in (family, *family.children())))
        except psutil.Error:
            break
        time.sleep(0.02)
    log = Path(mtt.wait(process).result("flood").log).read_bytes()
    assert 0 < peak < 100e6
    assert (log[:6], log[-6:], len(log) // 2**20) == (b"first\0", b"\0\xfflast", 32)
    assert b"[mttpy: %d bytes are left out" % (2**31 + 10 - 2**25) in log


def test_odd_bytes_are_kept_as_they_are(mtt):
    ran = mtt.run(suite(mtt, odd=r"printf 'a\0b\377\r\033[31m'; false"))
    assert Path(ran.result("odd").log).read_bytes() == b"a\0b\xff\r\x1b[31m"
    assert "\x1b" not in ran.out


def in_small_file_system(mtt, ini, options):
    """Runs on a real tmpfs, and copies the scratch out of it."""
    mtt.scratch.mkdir()
    script = f"""mount -t tmpfs -o {options} none scratch && {sys.executable} -m mttpy -f "$0" -s scratch
                 status=$?; cp -r scratch copy; exit $status"""
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, mtt.write("test.ini", ini)]
    return subprocess.run(command, cwd=mtt.folder, env=mtt.env, capture_output=True, text=True, timeout=60)


def test_a_full_disk_ends_the_run_with_an_intact_journal(mtt, require):
    require("unshare")
    ini = suite(
        mtt, "min_disk_free = 0", "argv = &step(1, 40)", first="true", filler="head -c 9M /dev/zero", last="echo x"
    )
    done = in_small_file_system(mtt, ini, "size=3m")
    run = engine.results(mtt.folder / "copy")
    assert (done.returncode, run.state, len(run.results)) == (1, "stopped", 120)
    assert "No space left on device" in run.reason
    assert "Traceback" not in done.stderr
    assert [result.status for result in run.results[39:41]] == ["pass", "error"]


def test_too_little_free_space_is_waited_for_and_then_stops_the_run(mtt):
    ran = mtt.run(suite(mtt, "min_disk_free = 1000T\nmin_disk_free_wait = 0.005", never="true"))
    assert (ran.status, statuses(ran.tests)) == (1, {"never": "cancelled"})
    assert "min_disk_free" in ran.view.reason


def test_a_read_only_scratch_is_refused(mtt, require):
    require("unshare")
    done = in_small_file_system(mtt, suite(mtt, never="true"), "ro")
    assert (done.returncode, done.stderr) == (
        1,
        f"mttpy: cannot use the scratch folder {mtt.scratch}: Read-only file system\n",
    )


def test_a_hanging_shell_funclet_is_bounded(mtt):
    ran = mtt.run(suite(mtt, "shell_timeout = 0.3", 'argv = &shell("sleep 300")', never="true"))
    assert (ran.status, ran.result("suite").status) == (1, "error")
    assert "test.ini:6" in ran.result("suite").reason
    assert not processes_in(mtt.folder)


def test_a_second_run_is_told_who_holds_the_scratch_or_waits(mtt):
    ini = suite(mtt, holder="touch began; until [ -e release ]; do sleep .02; done")
    first = mtt.start(ini)
    wait_for((mtt.folder / "began").exists)
    refused = mtt.run(ini)
    assert (refused.status, f"in use by process {first.pid} on {os.uname().nodename}" in refused.err) == (1, True)
    patient = mtt.start(ini, "--wait")
    assert "waiting for process" in patient.stdout.readline()
    mtt.write("release", "")
    assert (mtt.wait(first).status, mtt.wait(patient).status) == (0, 0)


@pytest.mark.parametrize(("age", "taken"), [(5, False), (500, True)])
def test_a_lock_from_another_host_holds_until_its_heartbeat_stops(tmp_path, age, taken):
    lock = tmp_path / "lock"
    lock.symlink_to("elsewhere 1 4242 99")
    os.utime(lock, (time.time() - age,) * 2, follow_symlinks=False)

    def give_up(holder):
        raise TimeoutError(holder)

    try:
        with locked(lock, give_up):
            outcome = True
    except TimeoutError as error:
        outcome = str(error)
    assert outcome == (taken or "process 4242 on elsewhere")


def test_no_secret_shows_anywhere(mtt):
    secrets = ["url-s3cret", "key-s3cret", "env-s3cret", "file-s3cret", "flag-s3cret", "set-s3cret"]
    mtt.write("token", "file-s3cret")
    ini = stack(
        mtt,
        build="cp source program; set -x; env; : https://me:url-s3cret@example.invalid/x "
        '&getenv("CI_TOKEN")\nfalse $API_KEY; true',
        run=f"""
site_password = key-s3cret
other_token = &shell("cat {mtt.folder}/token")
setenv = API_KEY set-s3cret
setenv = PLAIN @site_password@ @other_token@ @upload_token@
""",
    )
    mtt.write(
        "suite/source",
        "#!/bin/bash\nenv; for c in env-s3 cret; do printf $c; sleep .05; done; cat /proc/*/cmdline >$ARGUMENTS; false",
    )
    env = {
        "CI_TOKEN": "env-s3cret",
        "ARGUMENTS": str(mtt.folder / "arguments"),
        "MTT_OPT_test_run_suite__upload_token": "flag-s3cret",
    }
    ran = mtt.run(ini + "[Reporter: page]\nmodule = HTMLReport\n", "-d", "logfile=messages", env=env)
    test = ran.result("program")
    assert test.status == "fail"
    assert "PLAIN=*** *** ***" in Path(test.log).read_text()
    others = [
        mtt.command(*words, env=env)
        for words in (["repro", test.id, "-s", "scratch"], ["plan", "-f", "test.ini", "-s", "scratch"])
    ]
    files = [
        path
        for path in (mtt.folder / "arguments", *mtt.scratch.rglob("*"))
        if path.is_file() and path.name not in ("source", "program")
    ]
    texts = {path: path.read_text(errors="replace") for path in files} | {
        each.out: each.out + each.err for each in (ran, *others)
    }
    assert [(where, secret) for where, text in texts.items() for secret in secrets if secret in text] == []


def test_temporary_scripts_are_private_and_do_not_stay(mtt):
    ran = mtt.run("[Step: look]\ncommand = stat -c %a $0 $(dirname $0)\n")
    assert [
        int(mode, 8) & (stat.S_IRWXG | stat.S_IRWXO) for mode in Path(ran.result("look").log).read_text().split()
    ] == [0, 0]
    assert os.listdir(mtt.scratch / "tmp") == ["last-run"]


def test_a_weak_password_cannot_mask_the_line_that_fails_a_test(mtt):
    ini = suite(mtt, run="forbidden_output = test FAILED", a="env | grep ^PG; echo test FAILED")
    ran = mtt.run(ini, env={"PGPASSWORD": "test"})
    assert (ran.result("a").status, Path(ran.result("a").log).read_text()) == ("fail", "PGPASSWORD=***\n*** FAILED\n")
    assert mtt.run(ini + "site_password = test\n").result("a").status == "fail"


def test_a_secret_stays_masked_when_it_is_quoted(mtt):
    ran = mtt.run(suite(mtt, run="""db_pass = s3cret'x\nargv = "@db_pass@" """, a='set -x; : "$1"'), "-d")
    assert "s3cret" not in ran.out + (ran.view.folder / "journal-001.jsonl").read_text()
