"""What the user typed, and what a job fills in for it."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from surelabel.tables.source import Source

if TYPE_CHECKING:
    from surelabel.jobs.settings import Settings


def typed_options(context: typer.Context) -> dict[str, Any]:
    """The options that the user gave, by their flags, for advice that repeats them."""
    typed = {}
    for option in context.command.params:
        value = context.params[str(option.name)]
        origin = context.get_parameter_source(str(option.name))
        if option.param_type_name == "option" and origin and origin.name == "COMMANDLINE":
            flag = (option.secondary_opts if value is False else option.opts)[0]
            typed[flag.lstrip("-")] = value is False or value
    return typed


def settings_of(source: Source, context: typer.Context) -> "Settings":
    """How to read DATA and learn from it. A job fills in whatever the user didn't type."""
    from surelabel.cli.terminal import noting
    from surelabel.jobs.settings import Settings, names_a_job
    from surelabel.tables.reading import with_label_studios_votes

    with noting():
        if names_a_job(source.path):
            settings = Settings.of_job(source.path).overridden(source)
        else:
            settings = Settings(with_label_studios_votes(source))
    typed = typed_options(context)
    model = {name: context.params[name] for name in ("encoder", "learner", "seed") if name in typed}
    if "encoder" in model:
        model["encoder"] = list(model["encoder"])
    if ("encoder" in model or "learner" in model) and not source.probs:
        settings = replace(settings, source=replace(settings.source, probs=None))
    return replace(settings, **model)


def needed_out(out: Path | None, what: str) -> Path:
    if out is None:
        raise typer.BadParameter(f"name {what}. Only a job needs none.", param_hint="--out")
    return out


def job_folder(source: Source, out: Path | None) -> Path:
    if source.job and out and out.resolve() != source.job.resolve():
        raise typer.BadParameter(f"the job is in {source.job}, so leave this out.", param_hint="--out")
    return source.job or needed_out(out, "a folder for the job")
