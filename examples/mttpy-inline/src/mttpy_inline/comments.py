"""A test for each line like `// RUN: np=2 ARGUMENTS` in the C files. With `// FAIL:`, the program must fail."""

import re

from mttpy.api import Built, Case, Keys, MttError, Origin, hookimpl, key

LINE = re.compile(r"// (RUN|FAIL): np=(\d+)(.*)")


class CommentsKeys(Keys):
    comments_most_ranks: int = key("Tests that need more are skipped.", default=64)


@hookimpl
def mtt_test_specify(keys: CommentsKeys, built: Built) -> list[Case]:
    cases = []
    for source in sorted(built.root.glob("*.c")):
        for number, line in enumerate(source.read_text(errors="replace").splitlines(), 1):
            if match := LINE.fullmatch(line):
                kind, np, argv = match.groups()
                case = Case(source.stem, settings={"np": np, "argv": argv}, must_fail=kind == "FAIL")
                if int(np) > keys.comments_most_ranks:
                    case = case._replace(skip=f"it needs {np} ranks")
                cases.append(case)
            elif line.startswith(("// RUN:", "// FAIL:")):
                raise MttError("expected np=N after the colon", Origin(str(source), number))
    return cases
