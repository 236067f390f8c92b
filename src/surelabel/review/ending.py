"""What the page says when a job has nothing left to check."""

from pathlib import Path
from typing import Any

from surelabel.cleaning.certifying import many_unlabelled
from surelabel.cleaning.result import Cleaned
from surelabel.jobs.commands import shell_line
from surelabel.jobs.runs import REPORT
from surelabel.review.queue import Status

WAY_OUT = "To earn a certificate, take back the answers that you doubt, and have someone else check those rows."


def ending(result: Cleaned, answered: int, folder: Path | None) -> Status:
    """A job that is only in memory has no ``folder``."""
    statement = result.guarantee.statement
    certificate = result.certificate
    remarks = [*_checking_in_words(result.checking), *result.warnings]
    if certificate is None:
        if folder:
            remarks.append(f"Every answer is kept. {folder / REPORT} says whose are the likeliest to be wrong.")
        remarks.append(WAY_OUT)
        verdict = "Done, but there is no certificate"
        commands = _ways_out(result.checking, folder)
        return Status(answered, 0, 0, statement, verdict=verdict, remarks=remarks, commands=commands, wary=True)
    remarks.insert(0, f"It assumes: {' '.join(result.guarantee.assumptions)}")
    if folder:
        remarks.append(f"The table and its certificate are in the folder {folder}.")
    if not many_unlabelled(certificate):
        return Status(answered, 0, 0, statement, remarks=remarks)
    verdict = f"Done, but {certificate['without_label']:,} of {certificate['rows']:,} rows have no label"
    return Status(answered, 0, 0, statement, verdict=verdict, remarks=remarks, wary=True)


def _checking_in_words(checking: dict[str, Any]) -> list[str]:
    sentences = [f"The checking took {checking['looks']:,} looks at rows."]
    confirmed = checking["confirmed"]
    overturned = checking["overturned"]
    second_looks = checking["second_looks"]
    if confirmed:
        sentences.append(f"Asking again about surprising answers overturned {overturned:,} of {confirmed:,}.")
    if second_looks:
        differed = checking["second_looks_differed"]
        sentences.append(f"A blind second look at {second_looks:,} answers differed in {differed:,}.")
    if not confirmed and checking["slip_rate"] is not None:
        sentences.append("No answer was surprising enough to be asked again.")
    elif not confirmed and not second_looks:
        sentences.append("Nobody looked at any row twice, so the answers themselves are untested.")
    people = [_checker_in_words(person) for person in checking["checkers"] if person["compared"]]
    if people and confirmed:
        people.append("Mostly surprising answers get another look, so people slip far less often than that.")
    return [" ".join(sentences), *people]


def _checker_in_words(person: dict[str, Any]) -> str:
    return (
        f"{person['name']} gave {person['looks']:,} answers. Someone else saw {person['compared']:,} of those rows "
        f"too, and disagreed on {person['disagreed']:,} ({person['share']:.0%}, likely {person['low']:.0%} to "
        f"{person['high']:.0%})."
    )


def _ways_out(checking: dict[str, Any], folder: Path | None) -> list[tuple[str, str]]:
    """One for each checker, and one for all."""
    people = checking["checkers"]
    names: list[str | None] = [person["name"] for person in people]
    if people and sum(person["looks"] for person in people) < checking["looks"]:
        names.append("")
    if len(names) == 1:
        names = []
    ways = [(_taking_back(name), _recheck(name, folder)) for name in [*names, None]]
    return [*ways, ("Then go on", shell_line("clean", folder) if folder else "surelabel.open_page(job)")]


def _taking_back(name: str | None) -> str:
    if name is None:
        return "Take back every answer"
    return f"Take back the answers of {name}" if name else "Take back the answers without a name"


def _recheck(name: str | None, folder: Path | None) -> str:
    if not folder:
        return "job.recheck()" if name is None else f"job.recheck({name!r})"
    if name is None:
        return shell_line("recheck", folder, all=True)
    return shell_line("recheck", folder, by=name) if name else shell_line("recheck", folder, unnamed=True)
