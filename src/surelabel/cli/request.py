"""Groups of options, as the user typed them."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Source:
    """A table, how to read it, and the files that go with it."""

    path: Path
    label: str | None
    id_column: str | None = None
    ignore: list[str] | None = None
    encoding: str | None = None
    verified: str | None = None
    corrections: Path | None = None
    probs: Path | None = None
    classes: str | None = None
    embeddings: Path | None = None

    @property
    def files(self) -> list[Path]:
        named = (self.path, self.verified, self.corrections, self.probs, self.embeddings)
        return [Path(name) for name in named if name is not None]


@dataclass(frozen=True)
class SetOptions:
    alpha: float = 0.05
    score: str = "hps"
    penalty: float | None = None
    free_ranks: int | None = None
    unrandomized: bool = False
    tune: bool = False
    by_class: bool = False
    never_empty: bool = False
    noise: str | None = None
    margin: str = "auto"
