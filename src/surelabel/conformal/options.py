"""The options of sets, as one value."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any


@dataclass(frozen=True)
class SetOptions:
    """As a user gave them: ``calibrate`` describes each, and ``Calibrator.of`` checks them."""

    alpha: float
    nonconformity: Any
    by_class: bool
    never_empty: bool
    tune: bool
    noise: Any
    margin: str
    max_error: float | None
    confidence: float

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "SetOptions":
        return cls(**{field.name: arguments[field.name] for field in fields(cls)})
