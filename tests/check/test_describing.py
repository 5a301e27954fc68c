"""`mttpy explain`, `help` and `plugins`."""

TEXT = """
    [MTT]
    size = 1
    api_token = &stringify(hunter, 22222)
    [Base]
    sizes = &enumerate(&get_ini_val(mtt, size), 64)
    argv = -s @sizes@ &shell('touch ran') &get_ini_val(mtt, api_token) &test_np()
    broken = @sizes@ &divide(1, 0)
    [Test run: r]
    include_section = Base
"""


def test_explain_shows_origins_steps_and_variants(mtt):
    path = mtt.write("t.ini", TEXT)
    ran = mtt.command("explain", "-f", path, "test run: r,argv", "mtt,size", "mtt,api_token", "mtt:size=8")
    lines = ran.out.splitlines()
    assert f"set by {path}:6, through include_section: [Base]" in lines
    assert "  @sizes@ (t.ini:5) -> ['8', '64']" in lines
    assert "      [MTT] size (override mtt:size) -> '8'" in lines
    assert any(
        line.startswith("  -s 64 $(touch ran) ") and line.endswith("<test_np>    # sizes='64'") for line in lines
    )
    assert f"which replaced {path}:2" in lines
    assert "hunter" not in ran.out
    assert not (mtt.folder / "ran").exists()


def test_explain_goes_as_far_as_a_failure(mtt):
    ran = mtt.command("explain", "-f", mtt.write("t.ini", TEXT), "Base,broken")
    assert (ran.status, ran.out.splitlines()[-1]) == (2, "  &divide(1, 0) -> fails")


def test_help_finds_modules_funclets_and_keys(mtt):
    out = mtt.command("help", "SHELL").out + mtt.command("help", "&shell").out
    assert "shell_build_command (script; required)" in out
    assert "&shell(command...)" in out
    assert "key of [MTT]" in out
    assert "did you mean 'timeout'" in mtt.command("help", "timout").err


def test_plugins_names_distributions_breakage_and_clashes(mtt):
    entries = "[mttpy.modules]\nshell = rival\nlost = absent_module\n[mttpy.funclets]\nrival = rival\n"
    mtt.write("site/rival-2.5.dist-info/entry_points.txt", entries)
    code = """
        from mttpy.api import funclet, hookimpl
        @hookimpl
        def mtt_test_build(step): pass
        @funclet()
        def step(): pass
    """
    mtt.write("site/rival.py", code)
    assert mtt.command("plugins").status == 0
    ran = mtt.command("plugins", env={"PYTHONPATH": str(mtt.folder / "site")})
    assert ran.status == 1
    assert "rival 2.5\n" in ran.out
    assert "broken: lost in mttpy.modules" in ran.out
    assert "replaces the built-in module 'shell' for [Test build]" in ran.out
    assert "clash: the funclet &step()" in ran.out


def test_the_reference_pages_are_current(mtt, pytestconfig):
    for path in map(mtt.folder.joinpath, mtt.command("help", "--write", "pages").out.split()):
        committed = pytestconfig.rootpath / "docs" / "reference" / path.name
        assert committed.read_text() == path.read_text(), "run: mttpy help --write docs/reference"
    assert len(list((mtt.folder / "pages").iterdir())) == 3
