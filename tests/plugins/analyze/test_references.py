import pytest

STEP = """
    [Limits]
    here = latency <= 5
    none =
    [Step: t]
    command = echo 3
    analyze_module = Regex
    regex_pattern = (?P<latency>.+)
    perf_reference = %s
"""


@pytest.mark.parametrize("value", ["@limit@", "latency <= 5@digits@", '&get_ini_val("Limits", &hostname())'])
def test_a_reference_that_reads_an_absent_key_is_an_error(mtt, value):
    ran = mtt.run(STEP % value)
    assert ran.status != 0
    assert "test.ini:" in ran.out + ran.err and "Traceback" not in ran.err


@pytest.mark.parametrize("key", ["here", "none"])
def test_a_reference_may_read_an_empty_key(mtt, key):
    assert mtt.run(STEP % f'&get_ini_val("Limits", "{key}")').status == 0


def test_nan_from_a_sites_analyzer_fails(mtt):
    mtt.write(
        "own.py",
        "from mttpy.api import Findings, Metric, hookimpl\n"
        "@hookimpl\n"
        "def mtt_test_analyze():\n"
        "    return Findings(metrics=[Metric('rate', float('nan'), 'MB/s')])\n",
    )
    ran = mtt.run("""
        [MTT]
        plugin_files = own.py
        [Step: t]
        command = true
        analyze_module = own
    """)
    assert ran.result("t").reason == "impossible figure: rate is nan"
