"""Compile the programs of the Trivial get, in each language that the MPI has."""

from __future__ import annotations

import re
import shutil
from typing import Annotated

from mttpy.api import Built, Failed, Install, Keys, Step, did_you_mean, hookimpl, key

from .autotools import Arguments
from .inspection import has_binding

# For each language: its binding, and the names of the source and the executable.
_LANGUAGES = {
    "c": ("c", "{}.c", "c_{}"),
    "c++": ("cxx", "{}.cc", "cxx_{}"),
    "mpifh": ("mpifh", "{}_mpifh.f", "{}_mpifh"),
    "usempi": ("usempi", "{}_usempi.f90", "{}_usempi"),
    "usempif08": ("usempif08", "{}_usempif08.f90", "{}_usempif08"),
}
_OLD_NAMES = {"cxx": "c++", "f77": "mpifh", "f90": "usempi"}


def parse_languages(text: str) -> tuple[str, ...]:
    languages = tuple(_OLD_NAMES.get(word, word) for word in re.findall(r"[^\s,]+", text.lower()))
    unknown = [word for word in languages if word not in _LANGUAGES]
    if unknown:
        raise ValueError(f"expected some of {', '.join(_LANGUAGES)}{did_you_mean(unknown[0], _LANGUAGES)}")
    return languages


class TrivialKeys(Keys):
    trivial_tests_languages: Annotated[tuple[str, ...], parse_languages] = key(
        "Some of c, c++, mpifh, usempi and usempif08.", default=tuple(_LANGUAGES)
    )
    trivial_tests_cflags: Arguments = key("Flags for C and C++.", default=())
    trivial_tests_fflags: Arguments = key("Flags for Fortran.", default=())
    trivial_tests_mpicc: Arguments = key("The C compiler.", default=("mpicc",))
    trivial_tests_mpicxx: Arguments = key("The C++ compiler.", default=("mpicxx",))
    trivial_tests_mpifort: Arguments = key("The Fortran compiler; by default mpifort, else mpif90.", default=())
    trivial_tests_mpif77: Arguments = key("Another one for mpif.h.", default=())
    trivial_tests_mpif90: Arguments = key("Another one for `use mpi`.", default=())
    trivial_tests_mpif08: Arguments = key("Another one for `use mpi_f08`.", default=())


@hookimpl
def mtt_test_build(step: Step, keys: TrivialKeys, mpi: Install | None) -> Built:
    if keys.trivial_tests_mpifort:
        fortran = keys.trivial_tests_mpifort
    elif shutil.which("mpifort", path=step.env.get("PATH", "")):
        fortran = ("mpifort",)
    else:
        fortran = ("mpif90",)
    compilers = {
        "c": (*keys.trivial_tests_mpicc, *keys.trivial_tests_cflags),
        "c++": (*keys.trivial_tests_mpicxx, *keys.trivial_tests_cflags),
        "mpifh": (*(keys.trivial_tests_mpif77 or fortran), *keys.trivial_tests_fflags),
        "usempi": (*(keys.trivial_tests_mpif90 or fortran), *keys.trivial_tests_fflags),
        "usempif08": (*(keys.trivial_tests_mpif08 or fortran), *keys.trivial_tests_fflags),
    }
    built = []
    first_error = None
    for language in keys.trivial_tests_languages:
        binding, source, executable = _LANGUAGES[language]
        if not has_binding(mpi, binding):
            step.notes.append(f"{language} is left out: this MPI has no such binding")
            continue
        for program in ("hello", "ring"):
            try:
                step.run(*compilers[language], source.format(program), "-o", executable.format(program))
            except Failed as error:
                first_error = first_error or error
        built.append(language)
    if not built:
        raise Failed("this MPI has none of trivial_tests_languages")
    return Built(step.workdir, {"languages": ",".join(built)}, first_error)
