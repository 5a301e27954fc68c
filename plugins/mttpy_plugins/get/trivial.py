"""Hello and ring programs in C, C++ and the three Fortran bindings."""

from __future__ import annotations

from pathlib import Path

from mttpy.api import Source, Step, digest, hookimpl

from .trees import refreshed

_TEMPLATES = Path(__file__).with_name("templates")
# Each file's ending, its template's, and the lines that start a Fortran program with that binding.
_FORMS = (
    (".c", ".c", ""),
    (".cc", ".c", ""),
    ("_mpifh.f", ".f", "implicit none\n      include 'mpif.h'"),
    ("_usempi.f90", ".f", "use mpi\n      implicit none"),
    ("_usempif08.f90", ".f", "use mpi_f08\n      implicit none"),
)


@hookimpl
def mtt_test_get(step: Step) -> Source:
    files = {
        program + ending: (_TEMPLATES / (program + template)).read_text().replace("{binding}", binding)
        for program in ("hello", "ring")
        for ending, template, binding in _FORMS
    }

    def write(folder: Path) -> None:
        for name, text in files.items():
            (folder / name).write_text(text)

    identity = digest(files)
    return Source(refreshed(step, identity, write), identity, "1")
