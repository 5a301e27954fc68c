import os
import tarfile
from pathlib import Path


def output(ran, name):
    return Path(ran.result(name).log).read_text().strip()


def test_captured_output_reaches_later_steps_as_text(mtt):
    hostile = mtt.write("title", f"&shell('touch {mtt.folder}/run') @other@ $(x)\n")
    ran = mtt.run(f"""
        [Step: first]
        command = echo a warning >&2; cat {hostile}
        timestamp = yes
        capture = Title
        capture = word ^.(\\w+)
        [Step: second]
        needs = first
        setenv = TITLE @title@
        command = echo "$TITLE|@word@|&section_status(first)"; test -d &step_dir(first)
        [Step: absent]
        command = true
        capture = version \\d+
        [Step: unrelated]
        command = echo &step_dir(first)
    """)
    assert output(ran, "second") == hostile.read_text().strip() + "|shell|pass"
    assert not (mtt.folder / "run").exists()
    assert "cannot capture version" in ran.result("absent").reason
    assert "does not wait for a section 'first'" in ran.result("unrelated").reason


def test_artifacts_go_to_the_matching_cell_and_are_kept_after_a_failure(mtt):
    ran = mtt.run(f"""
        [Step: make]
        matrix = flavour
        flavour = &enumerate(a, b)
        command = mkdir bin; echo echo @flavour@ >'bin/my tool'; chmod +x bin/*; ln -s bin link; touch -- -C left-out
        artifacts = bin bin/* link -*
        [Step: use]
        include_section = Step: make
        needs = make
        use_artifacts = make
        artifacts =
        command = ls; 'link/my tool'
        [Step: fails]
        command = mkdir -p logs/deep; touch logs/deep/a.log; false
        artifacts = **/*.log *.core
        archive = {mtt.folder}/kept/logs.tar.gz
        [Step: nothing]
        command = true
        artifacts = *.log
    """)
    used = [Path(result.log).read_text().split() for result in ran.tests if result.name == "use"]
    assert [(sorted(words[:-1]), words[-1]) for words in used] == [(["-C", "bin", "link"], cell) for cell in "ab"]
    assert ran.result("fails").reason == "exit status 1"
    with tarfile.open(mtt.folder / "kept/logs.tar.gz") as archive:
        assert archive.getnames() == ["logs/deep/a.log"]
    assert "no artifact matches *.log" in ran.result("nothing").reason


PUBLISH = """
    [Step: publish]
    command = echo @text@ >file; echo @says@
    forbidden_output = bad
    publish_from = .
    publish = &dirname("@INI_NAME@")/builds/@version@
    publish_links = tags/nightly
"""


def test_publishing_happens_only_on_success(mtt):
    nightly = mtt.folder / "builds/tags/nightly"
    for overrides, status, link, text in (
        ("version=1 text=one", 0, "../1", "one"),
        ("version=2 text=two says=bad", 1, "../1", "one"),
        ("version=3 text=three", 0, "../3", "three"),
        ("version=3 text=again", 0, "../3", "again"),
    ):
        assert mtt.run(PUBLISH, overrides).status == status
        assert (os.readlink(nightly), (nightly / "file").read_text().strip()) == (link, text)
    assert sorted(os.listdir(mtt.folder / "builds")) == ["1", "3", "tags"]


def test_publishing_replaces_nothing_that_it_did_not_make(mtt):
    precious = mtt.write("builds/old/file", "precious")
    for version in ("", "old", "old/.."):
        assert mtt.run(PUBLISH, f"version={version}").status != 0
    assert [path for path in (mtt.folder / "builds").rglob("*") if not path.is_dir()] == [precious]
    assert precious.read_text() == "precious"
