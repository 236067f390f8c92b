"""What the page says when a job has nothing left to check."""

from surelabel.cleaning.certifying import many_unlabelled
from surelabel.cleaning.progress import Progress
from surelabel.cleaning.result import Cleaned
from surelabel.core.errors import counted
from surelabel.jobs.checking_words import checking_with_checkers
from surelabel.jobs.commands import shell_line
from surelabel.jobs.folder import JobFolder
from surelabel.jobs.runs import CORRECTIONS, VERIFIED
from surelabel.jobs.way_out import choice_of, ways_out, ways_out_in_python
from surelabel.jobs.wording import class_lines, remarks_of
from surelabel.review.queue import ALL_DONE, Status

NO_CERTIFICATE = "Done, but there is no certificate"


def ending(result: Cleaned, progress: Progress, answered: int, folder: JobFolder | None) -> Status:
    """A job that is only in memory has no ``folder``."""
    remarks = [*(remarks_of(result) if folder else result.warnings), *checking_with_checkers(result)]
    if result.checks.refutations:
        return _withheld(result, progress, answered, remarks, folder)
    certificate = result.certificate
    verdict = ALL_DONE
    if certificate is None:
        verdict = NO_CERTIFICATE
        remarks.insert(0, result.guarantee.advice)
    else:
        remarks[:0] = [f"It assumes: {' '.join(result.guarantee.assumptions)}", " ".join(class_lines(result))]
        if (n_blank := certificate["without_label"]) and not many_unlabelled(certificate):
            remarks.insert(0, f"The table has no label for {counted(n_blank, 'row')}.")
        if folder:
            resume = shell_line("clean", folder.path)
            remarks.append(f"To change an answer, edit the job's {CORRECTIONS} or {VERIFIED}, and run: {resume}")
        if not result.promises["kept"].all():
            verdict = "Done, but not every promise could be kept"
        elif many_unlabelled(certificate):
            verdict = f"Done, but {certificate['without_label']:,} of {certificate['rows']:,} rows have no label"
    statement = result.guarantee.statement
    return Status(
        answered, 0, 0, statement, verdict=verdict, remarks=[*filter(None, remarks)], wary=verdict != ALL_DONE
    )


def _withheld(
    result: Cleaned, progress: Progress, answered: int, remarks: list[str], folder: JobFolder | None
) -> Status:
    reasons = result.guarantee.reasons
    if folder:
        ways = ways_out(progress, reasons, folder.inputs.source, folder.path)
    else:
        ways = ways_out_in_python(progress, reasons)
    return Status(
        answered,
        waiting=0,
        to_go=0,
        closing=result.guarantee.statement,
        verdict=NO_CERTIFICATE,
        remarks=[*remarks, f"Every answer is kept. {choice_of(ways)}"],
        commands=[(way.words, "\n".join(way.commands)) for way in ways],
        wary=True,
    )
