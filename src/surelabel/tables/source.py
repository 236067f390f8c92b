"""The files that a user named. It imports nothing heavy, so that --help can use it."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Source:
    """A table, how to read it, and the files that go with it. ``job`` is the folder that stood in for them."""

    path: Path
    label: str | list[str] | None = None
    id_column: str | None = None
    ignore: list[str] | None = None
    encoding: str | None = None
    verified: str | None = None
    corrections: Path | None = None
    probs: Path | None = None
    classes: str | None = None
    embeddings: Path | None = None
    group: str | None = None
    evidence: list[str] | None = None
    annotator: str | None = None
    job: Path | None = None
    kind: str | None = None
    tolerance: float | None = None

    @property
    def has_votes(self) -> bool:
        return self.annotator is not None or (isinstance(self.label, list) and len(set(self.label)) > 1)

    @property
    def files(self) -> list[Path]:
        named = (self.path, self.verified, self.corrections, self.probs, self.embeddings)
        return [Path(name) for name in named if name is not None]

    def names(self, path: Path) -> bool:
        """Whether an existing file is one of the inputs, under whatever name."""
        return any(path.samefile(named) for named in self.files if named.exists())
