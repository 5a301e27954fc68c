"""The launcher programs, and what they print after any failure."""

from __future__ import annotations

from mttpy.api import Launcher

_LANGUAGES = ("cc", "c++", "cxx", "CC", "fort", "f77", "f90")

MPI = Launcher(
    name="MPI",
    programs=("mpirun", "mpiexec", "orterun"),
    compilers=tuple(f"mpi{language}" for language in _LANGUAGES),
    noise=(
        r"end of error message|primary job|job to be terminated|^process name:|^exit code:"
        r"|more process(es)? ha(s|ve) sent help|help / error messages"
    ),
    help_text=r"-{74}(?<=\n-{74})\n([A-Za-z].{,4000}?)\n-{74}(?=\n)",
)
OPENSHMEM = Launcher(
    name="OpenSHMEM",
    programs=("oshrun", "shmemrun"),
    compilers=tuple(family + language for family in ("osh", "shmem") for language in _LANGUAGES),
)
PRRTE = Launcher(name="PRRTE", programs=("prterun",))
SRUN = Launcher(
    name="srun", programs=("srun",), noise=r"^srun: (error: .*(exited with exit code|terminated)|job step aborted)"
)

LIKE_MPIRUN = (MPI, OPENSHMEM, PRRTE)
