"""Classes that released pickles name at a place where they no longer are."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# For each module that is gone, where its classes are today. Paths start below the package.
MOVED: dict[str, dict[str, str]] = {
    "data": {},
    "data.columns": {name: f"features.columns.{name}" for name in ("Numbers", "Categories", "Wide", "Text")},
    "data.encoders": {"Encoder": "features.encoders.Encoder"},
    "data.features": {name: f"features.matrix.{name}" for name in ("Features", "Block")},
    "model.fitted": {
        name: f"learners.fitted.{name}" for name in ("Scorer", "Network", "Blend", "Constant", "External")
    },
    "model.cleaning": {},
    "model.cleaning.forecast": {"Forecast": "cleaning.forecast.Forecast"},
    "model.cleaning.job": {"Cleaning": "cleaning.job.Cleaning"},
    "model.cleaning.progress": {"Goal": "cleaning.state.Goal", "Progress": "cleaning.progress.Progress"},
    "model.cleaning.risk": {"RiskModel": "cleaning.risk.RiskModel"},
    "audit.certificate": {"Walk": "cleaning.walk.Walk"},
}


def class_at(path: str) -> Any:
    module, _, name = f"surelabel.{path}".rpartition(".")
    return getattr(importlib.import_module(module), name)


class _MovedModules:
    """An import hook that makes each of those modules when pickle asks for it."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        package, _dot, module = name.partition(".")
        if package != "surelabel" or module not in MOVED:
            return None
        return ModuleSpec(name, self, is_package=not MOVED[module])  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for name, path in MOVED[module.__name__.removeprefix("surelabel.")].items():
            setattr(module, name, class_at(path))


def serve_moved_modules() -> None:
    sys.meta_path.insert(0, _MovedModules())
