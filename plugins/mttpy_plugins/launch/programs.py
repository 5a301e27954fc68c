"""The launcher programs, their libraries, and what they print after a failure."""

from __future__ import annotations

from mttpy.api import Launcher

from . import refusals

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
    libraries=("libmpi.so", "libmpich.so", "libmpi_abi.so", "liboshmem.so"),
)
OPENSHMEM = Launcher(
    name="OpenSHMEM",
    programs=("oshrun", "shmemrun"),
    compilers=tuple(family + language for family in ("osh", "shmem") for language in _LANGUAGES),
    libraries=("liboshmem.so", "libsma.so"),
)
OPEN_MPI = Launcher(
    name="Open MPI",
    programs=("orterun", "prterun"),
    refusals=refusals.OPEN_MPI,
    exclusive=("libopen-pal.so",),
    init_failures=(
        "It looks like MPI_INIT failed",
        "It looks like SHMEM_INIT failed",
        "It looks like MPI runtime init failed",
        # Its help text can get lost as the job ends. A second MPI_Init has another line between these two.
        "An error occurred in MPI_Init\n*** on a NULL communicator",
        "An error occurred in MPI_Init_thread\n*** on a NULL communicator",
    ),
)
HYDRA = Launcher(
    name="MPICH",
    programs=("mpiexec.hydra",),
    refusals=refusals.HYDRA,
    exclusive=("libmpich.so",),
    init_failures=("MPII_Init_thread(", "MPIR_Init_thread("),
)
SRUN = Launcher(
    name="srun",
    programs=("srun",),
    noise=r"^srun: (error: .*(exited with exit code|terminated)|job step aborted)",
    refusals=refusals.SRUN,
    exhausted=("Step limit reached for this job", "srun: error: Slurm job "),  # MaxStepCount; "... has expired"
)
LOADER = Launcher(name="ld.so", programs=(), refusals=(": error while loading shared libraries: ",))

LIKE_MPIRUN = (MPI, OPENSHMEM, OPEN_MPI, HYDRA)
