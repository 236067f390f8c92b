"""How a job reads its table and ranks its rows, which it keeps so that its folder can stand in for all that."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from surelabel.core.errors import InputError, warn
from surelabel.jobs.commands import Commands
from surelabel.jobs.journal import read_store
from surelabel.jobs.locks import STORE, is_job
from surelabel.jobs.runs import VERIFIED, read_summary
from surelabel.tables.dataset import ANSWERS, Dataset
from surelabel.tables.formats import relative
from surelabel.tables.source import Source

FILES = ("path", "probs", "embeddings")
OPTIONS = ("label", "id_column", "annotator", "group", "ignore", "evidence", "encoding", "classes")


@dataclass(frozen=True)
class Settings:
    """The ``seed`` counts only when a job begins."""

    source: Source
    encoder: list[str] | None = None
    learner: str = "auto"
    seed: int = 0

    @classmethod
    def of_job(cls, folder: Path) -> Self:
        """As the job was last run."""
        if not names_a_job(folder):
            raise InputError(f"There is no job in {folder}: it has no {STORE}. `surelabel clean` starts one.")
        store = read_store(folder)
        kept = store.kept("settings")
        if kept is None:
            return cls(_source_of_journal(folder), seed=store.steps[1].entry["seed"])
        files: dict[str, Any] = {name: found_by(folder, ways) for name, ways in kept["files"].items()}
        options = kept["options"] | {"ignore": _joined(kept["options"]["ignore"], kept["answer_columns"])}
        return cls(Source(**files, **options, job=folder), kept["encoder"], kept["learner"], kept["seed"])

    def to_keep(self, folder: Path, data: Dataset, earlier: dict[str, Any] | None) -> dict[str, Any]:
        """Files of checks are imported once, so they aren't kept. Two things outlast a command that leaves them out,
        because guarantees rest on them: the groups, and that a column of answers is never a feature."""
        options = {name: getattr(self.source, name) for name in OPTIONS}
        if not data.has_classes:
            options |= data.kind.options
        answer_columns = [name for name, role in data.reserved.items() if role == ANSWERS]
        if earlier:
            answer_columns += [name for name in earlier["answer_columns"] if data.table.find(name)]
            group = earlier["options"]["group"]
            if not options["group"] and group and data.table.find(group):
                options["group"] = group
        paths = {name: getattr(self.source, name) for name in FILES}
        return {
            "files": {name: ways_to(path, folder) for name, path in paths.items() if path},
            "options": options,
            "answer_columns": sorted(set(answer_columns)),
            "encoder": self.encoder,
            "learner": self.learner,
            "seed": self.seed,
        }

    def anywhere(self) -> Self:
        """With paths that hold in any working folder."""
        paths = {name: path.absolute() for name in (*FILES, "job") if (path := getattr(self.source, name))}
        return replace(self, source=replace(self.source, **paths))

    def check_files(self) -> None:
        """For a job that stands in for its table."""
        source = self.source
        if not source.path.exists():
            reading = Commands.of(replace(source, job=None, path=Path("TABLE")))
            command = reading.line("clean", "probs", "classes", "embeddings", "evidence", out=source.job)
            raise InputError(
                f"The job's table, {source.path}, isn't there. Put it back, or move the job with it. Or name it where "
                f"it is now, in place of TABLE, and the job will remember that: {command}"
            )

    def overridden(self, typed: Source) -> Self:
        """With the options that the user gave beside the job's folder."""
        given = {name: value for name, value in vars(typed).items() if value and name != "path"}
        if typed.tolerance == 0:
            given["tolerance"] = typed.tolerance
        if typed.embeddings and not typed.probs:
            given["probs"] = None
        if typed.probs and not typed.embeddings:
            given["embeddings"] = None
        if typed.ignore:
            given["ignore"] = _joined(self.source.ignore, typed.ignore)
        settings = replace(self, source=replace(self.source, **given))
        settings.check_files()
        return settings


def names_a_job(path: Path) -> bool:
    """Whether DATA is a job's folder. One that has lost its store is refused, and not read as a folder of images."""
    if not is_job(path) and (path / VERIFIED).is_file() and read_summary(path).get("command") == "clean":
        raise InputError(
            f"{path} has lost its {STORE}. Restore it from a copy. Or start a new job with another --out, and pass "
            "this folder's verified.csv as --verified and its corrections.csv as --corrections, to keep their answers."
        )
    return is_job(path)


def _joined(first: list[str] | None, second: list[str]) -> list[str] | None:
    return list(dict.fromkeys([*(first or []), *second])) or None


def ways_to(path: Path, folder: Path) -> list[str]:
    """From the job's folder, for when both are moved; and from the root, for when the job alone is."""
    whole = path.parent.resolve() / path.name
    return [relative(whole, folder.resolve()).as_posix(), str(whole)]


def found_by(folder: Path, ways: list[str]) -> Path:
    paths = [Path(os.path.normpath(folder.resolve() / way)) for way in ways]
    path = next((path for path in paths if path.exists()), paths[0])
    return relative(path, Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _source_of_journal(folder: Path) -> Source:
    """A journal names no file, but the summary beside it names the table."""
    data = read_summary(folder).get("data", {})
    table = Path(data.get("path", ""))
    found = [path for path in (table, folder.parent / table.name) if data and path.exists() and path != folder.parent]
    again = f"Run its whole `surelabel clean ... --out {folder}` command once, and the job will remember it."
    if not found:
        raise InputError(f"The job in {folder} is from an earlier surelabel, and doesn't know its table. {again}")
    warn(
        f"The job in {folder} is from an earlier surelabel, which kept only its table, --label and --id. If it had "
        f"other options, such as --probs, --group or --ignore, they aren't used. {again}"
    )
    return Source(found[0], data["label"], data["id"], job=folder)
