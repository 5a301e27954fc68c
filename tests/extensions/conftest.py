import pytest


@pytest.fixture
def install(mtt):
    """`install("acme", {"mttpy.modules": ["x = acme"]}, CODE)` leaves what pip would, on the path of `mtt`'s runs."""

    def install(name, groups, code):
        mtt.write(f"site/{name}.py", code)
        mtt.write(f"site/{name}-2.5.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 2.5\n")
        lines = [line for group, entries in groups.items() for line in (f"[{group}]", *entries)]
        mtt.write(f"site/{name}-2.5.dist-info/entry_points.txt", "\n".join(lines))
        mtt.env["PYTHONPATH"] = str(mtt.folder / "site")

    return install
