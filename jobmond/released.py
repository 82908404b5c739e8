"""Import paths and names of earlier releases, which sites' own backends still use.

This table is the only place that knows them. jobmond's own code uses the present ones.
"""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

# An earlier module, and the modules that now hold what it held.
MOVED = {
    "jobmond.efficiency": ["jobmond.toolkit.numbers"],
    "jobmond.example": ["jobmond.demo.example"],
    "jobmond.grammar": ["jobmond.toolkit.grammar"],
    "jobmond.listing": ["jobmond.toolkit.listing", "jobmond.toolkit.numbers"],
    "jobmond.memo": ["jobmond.toolkit.memo"],
    "jobmond.metrics": [],
    "jobmond.metrics.catalogue": ["jobmond.toolkit.measures"],
    "jobmond.metrics.names": ["jobmond.toolkit.measures"],
    "jobmond.network": ["jobmond.toolkit.network"],
    "jobmond.ranges": ["jobmond.toolkit.ranges"],
    "jobmond.runner": ["jobmond.toolkit.runner"],
    "jobmond.terminal": ["jobmond.toolkit.terminal"],
    "jobmond.threads": ["jobmond.toolkit.threads"],
    "jobmond.toolkit.example": ["jobmond.demo.example"],
}
# An earlier name in one of those modules, and the present one.
RENAMED = {
    "lacks_its_end": "is_truncated",
    "side_by_side": "run_parallel",
    "times": "product_or_none",
    "whole": "parse_int",
}


class _Importer:
    """Makes an earlier module when somebody imports it, from the very objects of today's."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name not in MOVED:
            return None
        return ModuleSpec(name, self, is_package=not MOVED[name])  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None  # an empty module will do

    def exec_module(self, module: ModuleType) -> None:
        names = vars(module)
        for present in map(importlib.import_module, MOVED[module.__name__]):
            names.update({name: value for name, value in vars(present).items() if name[0] != "_"})
        names.update({old: names[new] for old, new in RENAMED.items() if new in names})


def install() -> None:
    sys.meta_path.append(_Importer())
