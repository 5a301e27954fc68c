"""A file written for Perl MTT may have variables, such as `nodes` or `jobs`, whose names have since become keys."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from .document import Section

# The keys that Perl MTT lacks and that no module's prefix sets apart. Those that can fail a test, such as
# `required_output`, are not here: to take one for a variable would give a false pass.
NEWER_KEYS = frozenset(
    """
    cache checkpoint_file deadline history jobs keep_builds keep_runs max_log_size maxfail plugin_files restart_file
    sample seed shell smtp_host smtp_port smtp_server smtp_user
    as_is fail_fast matrix needs requires section_timeout services show_output when wrappers
    archive artifacts capture publish
    baseline command gpus lock nodes ranks_per_node retries run_alone whole_nodes xfail
    after_make autogen autogen_arguments autogen_command before_configure before_make_all configure_script
    make_clean make_environment make_install make_install_arguments make_target subdir
    file filename mpi_name password_file
    """.split()  # noqa: SIM905
)

REFERENCE = r"@!?([\w:.-]+)(?=@)"
# The arguments of the funclets that read a key by its name.
CALL_BY_NAME = r"(?:ini_val|ini_param|executable|mpi_details)\s*\(([^()]*)"


def own_variables(sections: Sequence[Section]) -> frozenset[str]:
    """The newer keys that are only variables here: all that the file sets, if it also reads every one of them.

    One that it sets and does not read, or a launcher module, shows that the file was written for mttpy.
    """
    present = [(key, section.entries[key]) for section in sections for key in NEWER_KEYS.intersection(section.entries)]
    if not present or any(map(_has_launcher, sections)):
        return frozenset()
    read = _names_read(text for section in sections for text in section.values())
    written = {key for key, entry in present if entry.origin.line}
    return NEWER_KEYS & read if written <= read else frozenset()


def _has_launcher(section: Section) -> bool:
    return section.name.lower().startswith("mpi details") and "module" in section and "exec" not in section


def _names_read(texts: Iterable[str]) -> set[str]:
    text = "\n".join(set(texts)).lower()
    return {*re.findall(REFERENCE, text), *re.findall(r"[\w:.-]+", " ".join(re.findall(CALL_BY_NAME, text)))}
