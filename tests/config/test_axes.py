"""Each variant remembers the item that it took from each list."""

import pytest

from mttpy.api import ConfigError

LAUNCHER = """
[MTT]
on = -mca spml ucx
transport = &enumerate('@on@', '@on@ -x rc')
[cfg]
heap = &enumerate('', '-mmap')
coll = &enumerate_notempty('', '-basic')
params = @heap@ @coll@ &get_ini_val(mtt, transport)
exec = run @params@ "$@" "${all[@]}" &enumerate(only)
"""


def choices(variants):
    return [dict(variant.choices) for variant in variants]


@pytest.mark.parametrize("paste", [False, True])
def test_an_axis_is_named_after_the_key_that_holds_its_list(ini, paste):
    variants = ini.scope(LAUNCHER).variants("exec", paste=paste)
    assert len(variants) == 4
    assert variants[3].text == 'run -mmap -basic -mca spml ucx -x rc "$@" "${all[@]}" only'
    assert variants[3].choices == (("heap", "-mmap"), ("coll", "-basic"), ("transport", "-mca spml ucx -x rc"))


def test_lists_in_the_key_itself_take_its_name_less_the_group(ini):
    scope = ini.scope("[cfg]\ng:argv = -x &enumerate(a, b)\nargv = &step(1, 2) &enumerate(k) &step(3, 4)\n")
    assert choices(scope.variants("g:argv")) == [{"argv": "a"}, {"argv": "b"}]
    assert scope.variants("argv")[1].choices == (("argv.1", "1"), ("argv.2", "4"))


def test_the_same_list_twice_gives_two_axes(ini):
    assert ini.variants("@n@x@n@", "n = &step(1, 2)")[1].choices == (("n.1", "1"), ("n.2", "2"))


def test_a_choice_is_the_items_final_text(ini):
    variants = ini.variants("""&enumerate("a&enumerate(1, 2)", '&sum(1, 2)') z""")
    assert [(each.text, each.choices) for each in variants] == [(f"{it} z", (("v", it),)) for it in ("a1", "a2", "3")]


def test_an_item_that_changes_is_named_by_its_source(ini):
    assert choices(ini.variants("&enumerate('-s &random_string(9)', b)"))[0] == {"v": "-s &random_string(9)"}


def test_a_list_variable_or_a_call_may_follow_an_ampersand(ini):
    assert ini.values("a &&@n@ &&&sum(3) \\&&sum(4) &&sum(5)", "n = &step(1, 1)") == ["a &&1 &&3 &4 &&sum(5)"]


def test_an_item_may_reach_into_what_follows(ini):
    assert ini.values('&enumerate("&sum", "&multiply")(3, 4)') == ["7", "12"]


@pytest.mark.parametrize("paste", [False, True])
def test_pinning_gives_each_variant_alone(ini, paste):
    scope = ini.scope(LAUNCHER + "exec = &enumerate(p, 'q&step(1, 2)') @heap@\n")
    variants = list(scope.variants("exec", paste=paste))
    assert len({variant.choices for variant in variants}) == 24
    for variant in variants:
        assert list(scope.variants("exec", paste=paste, pinned=variant.choices)) == [variant]


def test_pinning_runs_a_command_only_for_that_variant(ini):
    scope = ini.scope("[cfg]\nv = &step(1, 3) &shell('echo >> count; wc -l < count')\n")
    assert [(each.text, each.volatile) for each in scope.variants("v", pinned=(("v", "2"),))] == [("2 1", True)]


def test_a_matrix_axis_reads_as_its_cell_only_in_its_own_section(ini):
    text = "[cfg]\nmatrix = np\nnp = &step(1, 2)\nv = &get_ini_val(cfg, np)\n[other]\nnp = 9\n"
    scope = ini.scope(text, variables={"np": "2"})
    assert (scope.get("np"), scope.get("v"), scope.at("other").get("np")) == ("2", "2", "9")


def test_a_list_inside_a_text_argument_must_have_one_item(ini):
    assert ini.values('&basename("@one@/x y")', "one = &enumerate(a)") == ["x y"]
    with pytest.raises(ConfigError, match="not a list of 2"):
        ini.values('&shell("echo @two@")', "two = &step(1, 2)")
