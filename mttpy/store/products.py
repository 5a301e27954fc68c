"""The latest product of each get, install and build, for runs that leave out the section that makes it.

INI files that share a scratch may give one name to different things, so a section has a record for each recipe.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mttpy.api import Built, Install, Outcome, Source, write_atomically

from .scratch import PRODUCT_RECORDS, own

_PRODUCTS: Mapping[str, Any] = {"Source": Source, "Install": Install, "Built": Built}
FAILURES_INFO = "all_failures"  # in the `info` of a test build: all that failed in it, harmless or not, one to a line
_PATH_FIELDS = ("path", "prefix", "root", "workdir")


class Recipe(NamedTuple):
    keys: Sequence[str]  # those that say what is made
    digest: str  # of their values
    job_prefixes: Sequence[str] = ()  # of the batch job's variables, which have no part in it


class ProductOrigin(NamedTuple):
    phase: str
    name: str
    sections: Mapping[str, Mapping[str, str]]  # the unevaluated text of its section and of those behind it
    ini: str
    recipe: Recipe


class _Record(NamedTuple):
    path: Path
    origin: ProductOrigin
    outcome: Outcome


class ProductStore:
    """`others` are more scratch folders to look in, the last first. Whatever is written goes through `mask`."""

    def __init__(self, scratch: Path, others: Sequence[Path], mask: Callable[[Any], Any]) -> None:
        self._folder = scratch / PRODUCT_RECORDS / "products"
        self._folders = [each / PRODUCT_RECORDS / "products" for each in dict.fromkeys((*reversed(others), scratch))]
        self._mask = mask

    def put(self, stage_id: str, origin: ProductOrigin, outcome: Outcome) -> None:
        self.save(own(self._folder) / f"{stage_id}-{origin.recipe.digest}.json", outcome, origin)

    def discard(self, stage_id: str, ini: Path, recipe: Recipe) -> None:
        """Forget what this INI or this recipe made."""
        for record in _records(self._folder, stage_id):
            if record.origin.ini == str(ini) or record.origin.recipe.digest == recipe.digest:
                record.path.unlink(missing_ok=True)

    def holds(self, stage_id: str, folder: Path) -> bool:
        """Does a product on record lie in this folder?"""
        places = [record.outcome.workdir for record in _records(self._folder, stage_id)]
        return any(place and place.is_relative_to(folder) for place in places)

    def get(self, stage_id: str, fits: Callable[[Recipe], bool] | None = None) -> Outcome | None:
        """The latest, or the latest whose recipe fits."""
        for folder in self._folders:
            for record in reversed(_records(folder, stage_id)):
                if fits is None or fits(record.origin.recipe):
                    return record.outcome
        return None

    def __iter__(self) -> Iterator[ProductOrigin]:
        """Oldest first."""
        records = [record for folder in self._folders for record in _records(folder, "*")]
        return (record.origin for record in sorted(records, key=lambda record: _time(record.path)))

    def remember(self, name: str, items: Sequence[Any]) -> None:
        """Keep a list for later runs in this scratch."""
        write_atomically(own(self._folder) / f"{name}.list", json.dumps(items, default=dict))

    def recall(self, name: str) -> list[Any]:
        try:
            return list(json.loads((self._folder / f"{name}.list").read_text()))
        except (OSError, ValueError):
            return []

    def names(self, phase: str) -> list[str]:
        return list(dict.fromkeys(origin.name for origin in self if origin.phase == phase))

    def save(self, path: Path, outcome: Outcome, origin: ProductOrigin | None = None) -> None:
        """Write a file for `load_outcome`."""
        record = {"outcome": self.as_json(outcome), "place": str(path.resolve())}
        if origin:
            record["about"] = {**origin._asdict(), "sections": self._mask(origin.sections)}
        write_atomically(path, json.dumps(record))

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
    """Nothing if the record is damaged or its folders are gone: the work is then done again.

    So too for a copy of a record, whose paths lead into the original's folders.
    """
    try:
        record = json.loads(path.read_text())
        if record["place"] != str(path.resolve()):
            return None
        outcome = outcome_from_json(record["outcome"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
    folders = [outcome.workdir, *(getattr(outcome.product, field, None) for field in ("path", "root"))]
    if all(folder.exists() for folder in folders if folder):
        return outcome
    return None


def _records(folder: Path, stage_id: str) -> list[_Record]:
    """Oldest first."""
    records = []
    for path in sorted(folder.glob(f"{stage_id}-*.json"), key=_time):
        if outcome := load_outcome(path):
            about = json.loads(path.read_text())["about"]
            records.append(_Record(path, ProductOrigin(**about | {"recipe": Recipe(*about["recipe"])}), outcome))
    return records


def _time(path: Path) -> int:
    return path.stat().st_mtime_ns


def _with_paths(fields: Mapping[str, Any]) -> dict[str, Any]:
    paths = {name: Path(fields[name]) for name in _PATH_FIELDS if fields.get(name)}
    return {**fields, **paths}
