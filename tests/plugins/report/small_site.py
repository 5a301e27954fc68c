"""A small site: one program, run with three arguments over three transports, of which `$BAD` fails."""

import time

HOSTILE = (
    "error: </script><script>window.hacked=1</script><img src=x onerror=hacked=1> \x1b[31m\x00\x07 ]]> \ufffe"
    " ##vso[task.complete result=Failed;] ##[error]x <!channel> [link](http://x.invalid) | 100%\n"
    "::error::forged\n~!touch escaped\n.\nafter the dot\n"
)

PROGRAM = """
#!/bin/sh
[ -z "$HANG" ] || { touch "$HANG"; exec sleep 60; }
echo "latency ${LATENCY:-10} us"
[ "$2" != "$BAD" ] || { cat "$(dirname "$0")/complaint"; exit 1; }
"""

INI = """
[MTT]
{mtt}
[MPI Details: plain]
tls = &enumerate("tcp", "rc", "sm")
exec = &test_executable() &test_argv() @tls@
[MPI get: mpi]
mpi_details = plain
module = Noop
[MPI install: mpi]
mpi_get = mpi
module = Noop
[Test get: suite]
module = Noop
[Test build: suite]
test_get = suite
module = Noop
[Test run: suite]
test_build = suite
specify_module = Simple
simple_all:tests = {program}
np = 1
argv = &enumerate("put", "get", "=1+1")
{run}
"""


def site(mtt, *reporters, complaint="ERROR no such transport\n", settings="", run=""):
    """The INI's text. Each reporter is its module's name and then its keys, on separate lines."""
    (mtt.folder / "complaint").write_text(complaint)
    text = INI.format(program=mtt.write("bench", PROGRAM), mtt=settings, run=run)
    return text + "".join(f"[Reporter: {number}]\nmodule = {lines}\n" for number, lines in enumerate(reporters))


def wait_for(condition, process):
    deadline = time.monotonic() + 60
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.02)
