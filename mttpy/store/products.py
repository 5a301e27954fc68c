"""The latest product of each get, install and build, for runs that leave out the section that makes it."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mttpy.api import Built, Install, Outcome, Source, write_atomically

from .scratch import own

_PRODUCTS: Mapping[str, Any] = {"Source": Source, "Install": Install, "Built": Built}
_PATH_FIELDS = ("path", "prefix", "root", "workdir")


def outcome_to_json(outcome: Outcome) -> dict[str, Any]:
    product = outcome.product and {"kind": type(outcome.product).__name__, **_plain(outcome.product._asdict())}
    return {**_plain(outcome._asdict()), "product": product}


def outcome_from_json(record: Mapping[str, Any]) -> Outcome:
    product = record["product"] and _with_paths(record["product"])
    return Outcome(**{**_with_paths(record), "product": product and _PRODUCTS[product.pop("kind")](**product)})


def save_json(path: Path, record: Mapping[str, Any], redact: Callable[[str], str]) -> None:
    write_atomically(path, json.dumps(_redacted(record, redact), indent=1))


def load_outcome(path: Path) -> Outcome | None:
    """Nothing if the record is damaged or its folders are gone: the work is then done again."""
    try:
        outcome = outcome_from_json(json.loads(path.read_text())["outcome"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
    paths = [outcome.workdir, *(getattr(outcome.product, field, None) for field in ("path", "root"))]
    return outcome if all(path.exists() for path in paths if path) else None


class ProductOrigin(NamedTuple):
    phase: str
    name: str
    sections: Mapping[str, Mapping[str, str]]  # the unevaluated text of its section and of those behind it


class ProductStore:
    """`others` are more scratch folders to look in, the last first."""

    def __init__(self, scratch: Path, others: Sequence[Path] = ()) -> None:
        self._folder = scratch / "shelf" / "products"
        self._folders = [each / "shelf" / "products" for each in dict.fromkeys((*reversed(others), scratch))]

    def put(self, stage_id: str, about: ProductOrigin, outcome: Outcome, redact: Callable[[str], str]) -> None:
        record = {"about": about._asdict(), "outcome": outcome_to_json(outcome)}
        save_json(own(self._folder) / f"{stage_id}.json", record, redact)

    def discard(self, stage_id: str) -> None:
        (self._folder / f"{stage_id}.json").unlink(missing_ok=True)

    def get(self, stage_id: str) -> Outcome | None:
        return next(filter(None, (load_outcome(folder / f"{stage_id}.json") for folder in self._folders)), None)

    def __iter__(self) -> Iterator[ProductOrigin]:
        """Oldest first."""
        paths = [path for folder in self._folders for path in folder.glob("*.json")]
        for path in sorted(paths, key=lambda path: path.stat().st_mtime_ns):
            if load_outcome(path):
                yield ProductOrigin(**json.loads(path.read_text())["about"])

    def names(self, phase: str) -> list[str]:
        return list(dict.fromkeys(shelved.name for shelved in self if shelved.phase == phase))


def _plain(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: str(value) if isinstance(value, Path) else value for name, value in fields.items()}


def _with_paths(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: Path(value) if value and name in _PATH_FIELDS else value for name, value in fields.items()}


def _redacted(value: Any, redact: Callable[[str], str]) -> Any:
    if isinstance(value, Mapping):
        return {name: item if name in _PATH_FIELDS else _redacted(item, redact) for name, item in value.items()}
    return redact(value) if isinstance(value, str) else value
