from pathlib import Path

import pytest


def statuses(findings):
    return [(subtest.name, subtest.status) for subtest in findings.subtests]


@pytest.mark.parametrize("name", ["bats.tap", "bats_tap13.tap"])
def test_bats(analyze, sample, name):
    findings = analyze("tap", sample(name), code=1)
    assert [subtest.status for subtest in findings.subtests] == ["pass", "fail", "skip", "pass", "skip"]
    assert findings.subtests[1].reason.endswith("fi_getinfo: -61")
    assert findings.subtests[2][:3] == ("GPU memory", "skip", "no NVIDIA driver")
    assert findings.status == "pass"  # the command: its sub-results are judged one by one
    assert analyze("tap", "\ufeff" + sample(name).replace("\n", " \r\n"), code=1) == findings


def test_tap_syntax(analyze):
    findings = analyze(
        "tap",
        "TAP version 14\npragma +strict\nok\nokay then\n"
        "ok 2 - a \\# skip b \\\\ in 19ms\nnot ok 3 known # TODO later\nok 4 ticket #12 # todo\n"
        "# Subtest: inner\n    1..1\n    not ok 1 deep\nnot ok 5 inner\nnot ok 6 gone # Skipped: no disk\n"
        "not ok 7 see example.org/#skip\n1..7\n",
    )
    assert statuses(findings) == [
        ("test 1", "pass"),
        ("a # skip b \\", "pass"),
        ("known", "xfail"),
        ("ticket #12", "xpass"),
        ("inner", "fail"),
        ("gone", "skip"),
        ("see example.org/#skip", "fail"),
    ]
    assert findings.subtests[1].duration == 0.019
    assert analyze("tap", "1..0 # SKIP no GPU\n")[:2] == ("skip", "no GPU")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "no TAP plan"),
        ("ok 1\n", "no TAP plan"),
        ("1..2\nok 1\n", "2 tests, but 1"),
        ("1..1\nok 1\nok 2\n", "1 tests, but 2"),
        ("1..2\nok 1\nok 1\n", "test 2 did not report"),
        ("1..2\nok 1\nok 3\n", "test 2 did not report"),
        ("ok 1\n1..2\nok 2\n", "exactly one plan"),
        ("1..1\nok 1\n1..1\n", "exactly one plan"),
        ("1..1\nok 1\nBail out! no disk\n", "no disk"),
    ],
)
def test_broken_tap_fails(analyze, text, reason):
    findings = analyze("tap", text)
    assert findings.status == "fail" and reason in findings.reason


def test_an_exit_status_that_no_sub_result_explains_stands(analyze):
    assert analyze("tap", "1..1\nok 1\n", code=1).status is None
    assert analyze("tap", "1..0\n", code=1).status is None
    assert analyze("tap", "1..1\nnot ok 1\n", code=139).status is None


@pytest.mark.parametrize(
    ("name", "counts"),
    [("plain", (5, 3, 0)), ("verbose", (5, 40, 0)), ("fail", (2, 42, 1)), ("ubertest", (1, 0, 0))],
)
def test_fabtests(analyze, sample, name, counts):
    text = sample(f"runfabtests_{name}.txt")
    findings = analyze("fabtests", "ssh: Killed\n" + text, code=counts[2])
    assert tuple(map([subtest.status for subtest in findings.subtests].count, ("pass", "skip", "fail"))) == counts
    assert findings.status in (None, "pass")


def test_fabtests_failures(analyze, sample):
    failure = analyze("fabtests", sample("runfabtests_fail.txt"), code=1).subtests[6]
    assert (failure.name, failure.duration) == ('fi_dgram -p "tcp"', 2)
    assert "ret=-61" in failure.reason and "client_cmd" in failure.output
    plain = sample("runfabtests_plain.txt")
    odd = analyze("fabtests", plain.replace('fi_eq_test -p "tcp":' + " " * 56 + "Pass", 'fi_eq_test -p "a;b":Hung'))
    assert ('fi_eq_test -p "a;b"', "fail") in statuses(odd)
    assert analyze("fabtests", plain + plain).status is None
    assert analyze("fabtests", plain + plain[:400]).status == "fail"


@pytest.mark.parametrize(
    ("module", "name", "last"),
    [
        ("tap", "bats.tap", "ok 5"),
        ("fabtests", "runfabtests_plain.txt", "# Total Fail"),
        ("fabtests", "runfabtests_ubertest.txt", "# Total Fail"),
        ("junit", "gtest.xml", "</testsuites>"),
    ],
)
def test_a_log_cut_anywhere_fails(analyze, sample, module, name, last):
    text = sample(name)
    for end in range(0, text.index(last), 7):
        assert analyze(module, text[:end]).status == "fail", end
    assert analyze(module, text, dropped=5).status == "error"


def test_gtest_xml_amid_other_output(analyze, sample):
    keys = "subtest_class = unit.rc\nsubtest_split = bad ^Fail"
    findings = analyze("junit", f"Running main()\n{sample('gtest.xml')}1 FAILED TEST\n", keys, code=1)
    assert statuses(findings) == [("Passes", "pass"), ("Fails", "fail"), ("Skips", "skip"), ("DISABLED_Off", "skip")]
    assert [subtest.classname for subtest in findings.subtests[:2]] == ["unit.rc.Ring", "unit.rc.bad.Ring"]
    assert "tokens differ" in findings.subtests[1].reason


@pytest.mark.parametrize(
    "text",
    [
        "<testsuites/>",
        '<testsuite errors="1"><testcase name="a"/></testsuite>',
        '<testsuite><testcase name="a"/><error message="in teardown"/></testsuite>',
        '<testsuites failures="1"><testsuite><testcase name="a"/></testsuite></testsuites>',
        "no XML",
    ],
)
def test_junit_that_shows_nothing_or_hides_a_failure_fails(analyze, text):
    assert analyze("junit", text).status == "fail"


def test_junit_attributes_and_encodings(analyze, tmp_path):
    text = '<testsuite><testcase name="a" status="fail" time="-3"/></testsuite> done <'
    assert analyze("junit", text).subtests == [("a", "fail", "fail", 0.0, "", "")]
    for encoding in ("shift_jis", "unknown"):
        (tmp_path / "a.xml").write_text(f'<?xml version="1.0" encoding="{encoding}"?><testsuite/>')
        assert "a.xml is cut short or is not JUnit XML" in analyze("junit", "", "junit_files = a.xml").reason


def test_a_services_failed_sub_result_fails_the_test_and_a_file_gives_away_no_secret(mtt):
    ran = mtt.run("""
        [Service: suite]
        command = echo 1..1; echo not ok
        ends = exit
        analyze_module = TAP
        [Step: served]
        services = suite
        [Step: secret]
        setenv = SITE_TOKEN hunter2hunter2
        command = echo "<testsuite><testcase name='a'><failure>$SITE_TOKEN</failure></testcase></testsuite>" > r.xml
        analyze_module = JUnit
    """)
    assert ran.result("served").status == "fail"
    assert Path(ran.result("a").log).read_text() == "***"


def test_every_junit_document_in_a_log_counts(analyze, sample):
    bare = '<testsuite name="a"><testcase name="first"/></testsuite>\n1 < 2 & more\n<testsuite name="b"/>\n'
    assert len(analyze("junit", bare + sample("gtest.xml") * 2).subtests) == 9


def test_junit_reads_the_file_that_the_command_names(analyze, sample, tmp_path):
    (tmp_path / "out.xml").write_text(sample("gtest.xml"))
    assert len(analyze("junit", "[ RUN ]", command="./t --gtest_output=xml:out.xml").subtests) == 4


def test_junit_files_must_be_this_tests(analyze, sample, tmp_path):
    (tmp_path / "a.xml").write_text(sample("gtest.xml"))
    (tmp_path / "b.xml").write_bytes('<testsuite name="s"><testcase name="é" time="1.5"/></testsuite>'.encode("utf-16"))
    findings = analyze("junit", "", "junit_files = *.xml", dropped=9)
    assert len(findings.subtests) == 5 and findings.subtests[4] == ("é", "pass", "", 1.5, "s", "")
    stale = analyze("junit", "", "junit_files = *.xml", started=(tmp_path / "b.xml").stat().st_mtime + 1)
    assert stale.status == "fail" and "a.xml is older" in stale.reason


def test_real_bats_gives_results_of_their_own(mtt, require):
    require("bats")
    suite = mtt.write("a.bats", '@test "good" { true; }\n@test "bad" { false; }\n@test "absent" { skip "why"; }\n')
    ran = mtt.run(f"""
        [Step: tap]
        command = echo 'not ok on stderr' >&2; bats -t {suite}
        analyze_module = TAP
        timestamp = yes
        [Step: xml]
        command = bats --formatter junit {suite}
        analyze_module = JUnit
    """)
    assert ran.status == 1
    for parent in (ran.result("tap"), ran.result("xml")):
        children = {result.name: result.status for result in ran.results if result.parent == parent.id}
        assert (parent.status, children) == ("fail", {"good": "pass", "bad": "fail", "absent": "skip"})
