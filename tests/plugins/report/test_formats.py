import csv
import json
import re
import shutil
import signal
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from plugins.report.small_site import HOSTILE, site, wait_for

# The attributes that the strictest readers allow, and those that they need.
JUNIT = {
    "testsuites": ("name tests failures errors time", ""),
    "testsuite": ("name tests failures errors skipped time timestamp hostname", "name tests failures errors"),
    "testcase": ("name classname time", "name"),
    **dict.fromkeys(("failure", "error", "skipped"), ("message type", "")),
    **dict.fromkeys(("properties", "system-out", "system-err"), ("", "")),
    "property": ("name value", "name value"),
}


def junit_cases(path):
    root = ElementTree.parse(path).getroot()
    for element in root.iter():
        allowed, needed = JUNIT[element.tag]
        assert set(needed.split()) <= set(element.attrib) <= set(allowed.split())
        assert re.fullmatch(r"\d+\.\d{3}", element.get("time", "0.000"))
    for group in (root, *root):
        for total, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            assert int(group.get(total)) == len(list(group.iter(tag)))
    cases = list(root.iter("testcase"))
    assert len({(case.get("classname"), case.get("name")) for case in cases}) == len(cases)
    return [next((each.tag for each in case if not each.tag.startswith("system")), "pass") for case in cases]


def test_every_format_holds_the_run_and_keeps_output_as_text(mtt):
    ran = mtt.run(
        site(mtt, "JUnit", "JSON", "CSV\nfile = out/all.csv", "Markdown", complaint=HOSTILE), env={"BAD": "rc"}
    )
    assert ran.status == 1
    assert sorted(junit_cases(mtt.scratch / "report.xml")) == ["failure"] * 3 + ["pass"] * 6

    data = json.loads((mtt.scratch / "report.json").read_text())
    assert (data["verdict"], data["counts"]) == ("failed", {"fail": 3, "pass": 6})
    assert [cause["when"] for cause in data["causes"]] == [{"tls": "rc"}]
    assert [result["id"] for result in data["results"]] == [result.id for result in ran.results]

    with (mtt.scratch / "out/all.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["id"] for row in rows] == [result.id for result in ran.results]
    assert {row["argv"] for row in rows} == {"", "put", "get", "'=1+1"}

    page = MarkdownIt("commonmark").enable("table").render((mtt.scratch / "report.md").read_text())
    assert not re.search(r"<(?!/?(h[23]|p|br|ul|li|code|table|thead|tbody|t[rhd])\b)", page)
    assert "<code>tls=rc</code> fail: error: &lt;/script&gt;" in page
    assert "[link](http://x.invalid) | 100%</td>" in page


def test_reports_are_made_afterwards_from_a_moved_scratch_without_the_ini(mtt):
    mtt.run(site(mtt), env={"BAD": "rc"})
    (mtt.folder / "test.ini").unlink()
    shutil.move(mtt.scratch, mtt.folder / "moved")
    flags = [word for kind in ("html", "junit", "json", "csv", "markdown") for word in (f"--{kind}", f"r.{kind}")]
    assert mtt.command("report", "-s", "moved", *flags).status == 0
    for name in flags[1::2]:
        assert "ERROR no such transport" in (mtt.folder / name).read_text(), name
    assert json.loads(mtt.command("report", "-s", "moved", "--json", "-").out)["verdict"] == "failed"

    ran = mtt.command("report", "-s", "moved", "--html", "complaint/r.html", "--csv", "later.csv")
    assert (ran.status, "cannot write" in ran.err, (mtt.folder / "later.csv").exists()) == (3, True, True)


@pytest.mark.parametrize(("signum", "word"), [(signal.SIGTERM, "interrupted"), (signal.SIGKILL, "has not finished")])
def test_a_run_that_was_cut_short_never_looks_green(mtt, signum, word):
    process = mtt.start(site(mtt, "HTMLReport", "JUnit"), env={"HANG": str(mtt.folder / "hanging")})
    wait_for(lambda: (mtt.folder / "hanging").exists() and (mtt.scratch / "report.html").exists(), process)
    assert "<strong>Unfinished</strong>" in (mtt.scratch / "report.html").read_text()
    process.send_signal(signum)
    mtt.wait(process)
    assert word in (mtt.scratch / "report.html").read_text()
    assert mtt.command("report", "-s", mtt.scratch, "--junit", "r.xml", "--markdown", "r.md").status == 0
    assert set(junit_cases(mtt.folder / "r.xml")) == {"error"}
    assert "interrupted" in (mtt.folder / "r.md").read_text()


def test_a_failed_build_is_a_junit_case(mtt):
    ini = site(mtt, "JUnit").replace("test_get = suite\nmodule = Noop", "test_get = suite\nmodule = Shell")
    mtt.run(ini, "shell_build_command=false")
    assert "failure" in junit_cases(mtt.scratch / "report.xml")


def test_text_is_printed_or_split_into_files_by_perls_variables(mtt):
    printed = "TextFile\ntextfile_summary_header = Site report"
    split = "TextFile\ntextfile_filename = text/$phase-$section-$mpi_name-$mpi_version.txt"
    whole = "TextFile\ntextfile_filename = all.txt\ntextfile_detail_footer = The end"
    ran = mtt.run(site(mtt, printed, split, whole, complaint=HOSTILE), env={"BAD": "rc"})
    assert "Site report\n\ntest failed (9 tests: 3 failed, 6 passed)" in ran.out
    assert not re.search(r"(?m)##(vso)?\[|^\s*::|[\x00\x1b]", ran.out)
    assert "`tls=rc`" in (mtt.scratch / "text/All_phase-summary.txt").read_text()
    assert (mtt.scratch / "text/Test_Run-suite-mpi-noop.txt").read_text().count("status: ") == 9
    text = (mtt.scratch / "all.txt").read_text()
    assert (text.count("status: "), text.split()[-2:]) == (13, ["The", "end"])
