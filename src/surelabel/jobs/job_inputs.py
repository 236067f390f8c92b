"""A job as the input of a command that only reads it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surelabel.checks.answers import Checks, Shaping
from surelabel.checks.job_checks import JobChecks, sample_and_corrections
from surelabel.cleaning.progress import Progress
from surelabel.cleaning.result import checks_of
from surelabel.core.errors import warn
from surelabel.jobs.check_file import CheckFile
from surelabel.jobs.commands import shell_line
from surelabel.jobs.folder import JobFolder
from surelabel.jobs.inputs import Inputs
from surelabel.jobs.settings import Settings
from surelabel.jobs.trained import keep_trained
from surelabel.jobs.way_out import as_advice, ways_out
from surelabel.tables.source import Source


@dataclass(frozen=True, kw_only=True)
class JobInputs(Inputs):
    """The job's table and every answer. ``verified`` is the job's sample, unless --verified named another.

    Attributes:
        version: of the table, as the job counts them.
        further_sample: that other one.
        batch_size: that of the job's latest batch, if it has had one.
    """

    job_id: str
    version: int
    progress: Progress
    job_checks: JobChecks
    further_sample: Checks | None
    batch_size: int | None

    @classmethod
    def of_job(cls, source: Source) -> "JobInputs":
        assert source.job is not None
        folder = JobFolder(source.job, Settings(source))
        folder.read()
        if any(folder.from_batch.values()) and not folder.progress.done:
            resume = shell_line("clean", source.job)
            warn(f"The answers of a waiting batch are used here. `{resume}` goes on from them.")
        brought = folder.inputs
        checks = checks_of(folder.progress)
        checks = replace(checks, sample=replace(checks.sample, shaped=folder.shaped))
        if checks.refutations:
            reasons = [reason.name for reason in checks.refutations]
            advice = as_advice(ways_out(folder.progress, reasons, source, source.job, folder.batches.size)[:1])
            checks = replace(checks, refutations=tuple(replace(each, advice=advice) for each in checks.refutations))
        further = brought.checks()["verified"] if source.verified else None
        sample, others = sample_and_corrections(further, None, checks, folder.data.labels)
        return cls(
            source,
            folder.data,
            CheckFile(sample.rows, sample.answers, sample.labels),
            CheckFile(others.rows, others.answers, others.labels),
            sample.missing,
            job_id=folder.ledger.job["id"],
            version=folder.ledger.version,
            progress=folder.progress,
            job_checks=checks,
            further_sample=further,
            batch_size=folder.batches.size,
        )

    @property
    def shaped(self) -> Shaping | None:
        return self.job_checks.sample.shaped

    @property
    def picked(self) -> Checks:
        """None besides those that ``checks`` passes."""
        return Checks.of(None, "corrections", len(self.data))

    @property
    def has_bound(self) -> bool:
        """Whether the job has a certificate for the whole table, which no later answer from elsewhere questions."""
        progress = self.progress
        is_certified = progress.done and not self.job_checks.refutations
        return is_certified and progress.goal.target is not None and self.further_sample is None

    @property
    def cleaned_labels(self) -> np.ndarray:
        """Until the job is done, only answers change a label."""
        return self.progress.label_names(self.job_checks.cleaned)

    def checks(self, *, regrown: bool = False) -> dict[str, Any]:
        self._say_which_rows()
        return {
            "checks": replace(self.job_checks, sample=replace(self.job_checks.sample, regrown=regrown)),
            "verified": self.further_sample and replace(self.further_sample, regrown=regrown),
            "ids": self.data.ids,
            "groups": self.data.groups,
        }

    def keep_trained(self) -> None:
        """Note in the job's folder the model that has just learned from its checks."""
        assert self.source.job is not None
        for trained in self.job_checks.trained[-1:]:
            keep_trained(self.source.job, self.job_id, self.version, trained)

    def _say_which_rows(self) -> None:
        if added := self.job_checks.added:
            warn(
                f"The job's table has grown. Every claim here is about all {len(self.data):,} rows together, and "
                f"none is about just the {added:,} that came last."
            )
        if gaps := len(self.progress.sample_gaps):
            warn(
                f"{gaps:,} rows that came since have joined the job's random sample. Until they are checked, with "
                f"`{shell_line('review', self.source.job)}`, only {len(self.job_checks.sample.rows):,} of its "
                f"{len(self.progress.sample):,} rows count."
            )


def read_inputs(source: Source) -> Inputs:
    return JobInputs.of_job(source) if source.job else Inputs.read(source)
