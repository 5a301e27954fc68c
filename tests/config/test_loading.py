"""From bytes to a document."""

import codecs

import pytest

from mttpy.api import ConfigError, Entry, Origin, Section, read_ini_text
from mttpy.config.ini import loader
from mttpy.config.ini.overrides import parse_overrides

CLEAN = "# caf\n[Base]\nx = 1\n[Test run: a]\ninclude_section = Base\nlong = a \\\n b\nscript = <<E\none\ntwo\nE\n"


def texts(document):
    return {name.lower(): dict(section) for name, section in document.items()}


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace(" = ", "\t=\t").encode(),
        CLEAN.replace("[Base]\nx", " [ BASE ] \n  X").replace("script", "Script").encode(),
        CLEAN.replace("caf", "café").encode("latin-1"),
        CLEAN.rstrip("\n").encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(ini, saved):
    path = ini.folder / "saved.ini"
    path.write_bytes(saved)
    assert texts(ini.load(read_ini_text(path))) == texts(ini.load(CLEAN))


def test_utf_16_is_named_as_the_cause(ini):
    path = ini.folder / "wide.ini"
    path.write_bytes(CLEAN.encode("utf-16"))
    with pytest.raises(ConfigError, match="save the file as UTF-8"):
        ini.load(read_ini_text(path))


def test_each_line_of_a_value_knows_its_file_and_line(ini):
    part = ini.write("../part.inc", "\nv = included\n")
    entry = ini.load("[s]\nv = <<E\nfirst\nsecond\nE\ninclude_file = part.inc\nv = last\n")["S"].entries["v"]
    top = str(ini.folder / "case.ini")
    places = [entry.origin_at(entry.text.index(word)) for word in ("first", "second", "included", "last")]
    assert entry.origin == Origin(top, 2)
    assert places == [Origin(top, 3), Origin(top, 4), Origin(str(part.resolve()), 2), Origin(top, 7)]


def test_a_report_hears_every_mistake(ini):
    errors = []
    text = "k = 0\n[a]\nstray\n[a]\ninclude_section = bse\n[base]\nv = <<E\nx\nE \n"
    loader.load(text, ini.folder / "x.ini", (), ini.folder, errors.append)
    found = {error.origin.line: error.message for error in errors}
    assert sorted(found) == [1, 3, 4, 5, 7]
    assert "did you mean 'base'" in found[5]
    assert "line 9 differs from it by spaces" in found[7]


def test_an_override_reaches_mtt_in_a_file_without_it(ini):
    assert ini.load("[a]\n", ["jobs=4"])["mtt"]["jobs"] == "4"


def test_setenv_of_a_section_included_twice_comes_once(ini):
    text = "[a]\nsetenv = A 1\n[b]\ninclude_section = a\n[c]\ninclude_section = a\n[d]\ninclude_section = b, c\n"
    assert ini.load(text)["d"]["setenv"] == "A 1"


def test_assemble_takes_sections_from_another_front_end(ini):
    here = Origin("other", 1)
    sections = [Section("A", here, {"K": Entry("1", here)}), Section("B", here, {"include_section": Entry("a", here)})]
    document = loader.assemble(sections, ini.folder / "x.ini", parse_overrides(["^a:k=2"], {}), ini.folder)
    assert (document["b"]["k"], document["b"]["ini_basename"], list(document)) == ("2", "x", ["MTT", "A", "B"])


@pytest.mark.parametrize("argument", ["=1", "a:=1", "v=it's", "(:k=1", "Test run: a:k=1"])
def test_a_bad_override_is_refused(argument):
    with pytest.raises(ConfigError):
        parse_overrides([argument], {})


def test_include_loops_and_floods_are_refused(ini):
    ini.write("../a.inc", "include_file = a.inc\n")
    with pytest.raises(ConfigError, match=r"a\.inc:1: include_file: a\.inc includes itself"):
        ini.load("[s]\ninclude_file = a.inc\n")
    for level in range(40):
        ini.write(f"../{level}.inc", f"include_file = {level + 1}.inc, {level + 1}.inc\n")
    with pytest.raises(ConfigError, match="past the limit"):
        ini.load("[s]\ninclude_file = 0.inc\n")


def test_an_oversized_file_is_refused(ini):
    path = ini.write("big.ini", "#" * (loader.MAX_FILE_SIZE + 1))
    with pytest.raises(ConfigError, match="larger than the limit"):
        read_ini_text(path)


def test_a_grammar_cache_that_others_can_write_is_not_used(mtt):
    folder = mtt.folder / "cache" / "mttpy" / "grammars"
    folder.mkdir(parents=True)
    env = {"XDG_CACHE_HOME": str(mtt.folder / "cache")}
    for mode, cached in ((0o777, False), (0o700, True)):
        folder.chmod(mode)
        assert mtt.run("[s]\nv = &sum(1, 2)\n", "--get-value", "s,v", env=env).out == "3\n"
        assert any(folder.iterdir()) == cached
    for file in folder.iterdir():
        file.write_bytes(file.read_bytes()[:200])
    assert mtt.run("[s]\nv = &sum(1, 2)\n", "--get-value", "s,v", env=env)[:3] == (0, "3\n", "")
