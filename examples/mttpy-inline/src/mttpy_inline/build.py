"""Compile each C file at the top of the source into a program of its own."""

from typing import Literal

from mttpy.api import Built, Failed, Keys, Step, Words, hookimpl, key


class EachFileKeys(Keys):
    eachfile_compiler: Literal["mpicc", "oshcc", "cc"] = key("The compiler.", default="mpicc")
    eachfile_flags: Words = key("Its arguments, such as -O2 -DNAME=value.", default=())


@hookimpl
def mtt_test_build(step: Step, keys: EachFileKeys) -> Built:
    failure = None
    for source in sorted(step.workdir.glob("*.c")):
        try:
            step.run(keys.eachfile_compiler, source, "-o", source.with_suffix(""), *keys.eachfile_flags)
        except Failed as error:
            failure = error
    return Built(step.workdir, error=failure)
