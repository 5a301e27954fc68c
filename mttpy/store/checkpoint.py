"""`checkpoint_file` and `restart_file`: a list of run folders, which joins several INI files into one night."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

from mttpy.api import ConfigError, Origin, write_atomically


def write_checkpoint(path: Path, runs: Sequence[Path]) -> None:
    write_atomically(path, json.dumps({"format": 1, "runs": list(dict.fromkeys(map(str, runs)))}))


def read_checkpoint(path: Path, origin: Origin) -> list[Path]:
    try:
        return [Path(folder) for folder in json.loads(path.read_bytes())["runs"]]
    except OSError as error:
        raise ConfigError(f"restart_file: cannot read {path}: {error.strerror}", origin) from None
    except (ValueError, KeyError, TypeError):
        raise ConfigError(f"restart_file: mttpy did not write {path}; run the file that makes it", origin) from None
