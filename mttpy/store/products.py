"""The latest product of each get, install and build, for runs that leave out the section that makes it."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mttpy.api import Built, Install, Outcome, Source, write_atomically

from .scratch import PRODUCT_RECORDS, own

_PRODUCTS: Mapping[str, Any] = {"Source": Source, "Install": Install, "Built": Built}
_PATH_FIELDS = ("path", "prefix", "root", "workdir")


class ProductOrigin(NamedTuple):
    phase: str
    name: str
    sections: Mapping[str, Mapping[str, str]]  # the unevaluated text of its section and of those behind it


class ProductStore:
    """`others` are more scratch folders to look in, the last first. Whatever is written goes through `mask`."""

    def __init__(self, scratch: Path, others: Sequence[Path], mask: Callable[[Any], Any]) -> None:
        self._folder = scratch / PRODUCT_RECORDS / "products"
        self._folders = [each / PRODUCT_RECORDS / "products" for each in dict.fromkeys((*reversed(others), scratch))]
        self._mask = mask

    def put(self, stage_id: str, origin: ProductOrigin, outcome: Outcome) -> None:
        self.save(own(self._folder) / f"{stage_id}.json", outcome, origin)

    def discard(self, stage_id: str) -> None:
        (self._folder / f"{stage_id}.json").unlink(missing_ok=True)

    def get(self, stage_id: str) -> Outcome | None:
        for folder in self._folders:
            if outcome := load_outcome(folder / f"{stage_id}.json"):
                return outcome
        return None

    def __iter__(self) -> Iterator[ProductOrigin]:
        """Oldest first."""
        paths = [path for folder in self._folders for path in folder.glob("*.json")]
        for path in sorted(paths, key=lambda path: path.stat().st_mtime_ns):
            if load_outcome(path):
                yield ProductOrigin(**json.loads(path.read_text())["about"])

    def names(self, phase: str) -> list[str]:
        return list(dict.fromkeys(origin.name for origin in self if origin.phase == phase))

    def save(self, path: Path, outcome: Outcome, origin: ProductOrigin | None = None) -> None:
        """Write a file for `load_outcome`."""
        record = {"outcome": self.as_json(outcome)}
        if origin:
            record["about"] = {**origin._asdict(), "sections": self._mask(origin.sections)}
        write_atomically(path, json.dumps(record, indent=1))

    def as_json(self, outcome: Outcome) -> dict[str, Any]:
        record = self._plain(outcome._replace(product=None)._asdict())
        if outcome.product:
            record["product"] = {"kind": type(outcome.product).__name__, **self._plain(outcome.product._asdict())}
        return record

    def _plain(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        plain = {}
        for name, value in fields.items():
            if isinstance(value, Path):
                plain[name] = str(value)
            elif name in ("status", "cause"):
                plain[name] = value
            else:
                plain[name] = self._mask(value)
        return plain


def outcome_from_json(record: Mapping[str, Any]) -> Outcome:
    fields = _with_paths(record)
    if record["product"]:
        product = _with_paths(record["product"])
        fields["product"] = _PRODUCTS[product.pop("kind")](**product)
    return Outcome(**fields)


def load_outcome(path: Path) -> Outcome | None:
    """Nothing if the record is damaged or its folders are gone: the work is then done again."""
    try:
        outcome = outcome_from_json(json.loads(path.read_text())["outcome"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
    folders = [outcome.workdir, *(getattr(outcome.product, field, None) for field in ("path", "root"))]
    if all(folder.exists() for folder in folders if folder):
        return outcome
    return None


def _with_paths(fields: Mapping[str, Any]) -> dict[str, Any]:
    paths = {name: Path(fields[name]) for name in _PATH_FIELDS if fields.get(name)}
    return {**fields, **paths}
