"""The commands and their arguments. Each imports its work only when it runs, so that --help answers at once."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from surelabel.cli import options as o
from surelabel.cli.arguments import job_folder, needed_out, settings_of, typed_options
from surelabel.cli.options import PageFlags
from surelabel.tables.source import Source

app = typer.Typer(
    help="Find wrong labels, train through them, and predict label sets, each with a stated guarantee.",
    epilog="To start: surelabel example, then surelabel clean tickets.csv --label team --out job",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib import metadata

        print(metadata.version("surelabel"))
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


@app.command(epilog="Example: surelabel demo --out demo-run")
def demo(out: o.OutFolder = Path("demo-run"), seed: o.Seed = 0) -> None:
    """Run the whole job on handwritten digits with added noise, offline."""
    from surelabel.cli import demo

    demo.run(out, seed)


@app.command(epilog="Example: surelabel example --answer verified.csv")
def example(
    answer: Annotated[
        Path | None, Option(metavar="PATH", help="Let a stand-in finish this sample or cleaning job of the tickets.")
    ] = None,
) -> None:
    """Write the tutorial's made-up support tickets into this folder."""
    from surelabel.cli import example

    if answer:
        example.answer(answer)
    else:
        example.write()


@app.command(epilog="Example: surelabel clean tickets.csv --label team --target 0.02 --out job")
@o.source(
    verified=o.Verified,
    corrections=o.Corrections,
    probs=o.Probs,
    classes=o.Classes,
    embeddings=o.Embeddings,
    evidence=o.Evidence,
)
@o.page
def clean(
    *,
    context: typer.Context,
    source: Source,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The job's folder. `surelabel clean DIR` resumes it.")
    ] = None,
    target: o.Target = None,
    precision: o.Precision = None,
    recall: o.Recall = None,
    confidence: Annotated[
        float | None, o.share_option("The chance that the certificate is true. At first 0.95.")
    ] = None,
    relabel: Annotated[bool | None, Option(help="Let the model replace labels too, which can save checks.")] = None,
    batch: o.Batch = None,
    confirm: o.Confirm = None,
    ask_once: Annotated[
        bool | None, Option(help="Let exact copies of a row share one check. At first off.", rich_help_panel=o.OTHER)
    ] = None,
    second_look: Annotated[
        float | None,
        o.share_option("At the end, ask about this share of the answers again.", o.OTHER),
    ] = None,
    restart: Annotated[
        bool,
        Option(
            "--restart",
            help="If the goal or the table has changed, keep the answers and go on.",
            rich_help_panel=o.OTHER,
        ),
    ] = False,
    seed: o.Seed = 0,
    encoder: o.Encoder = None,
    learner: o.Learner = "auto",
    page: PageFlags,
) -> None:
    """Check the fewest rows that certify the table, or the class that matters to you."""
    from surelabel.cli import cleaning
    from surelabel.cli.promising import PromiseFlags

    settings = settings_of(source, context)
    job = job_folder(settings.source, out)
    typed = typed_options(context)
    goal = {"target": target, "confidence": confidence, "relabel": relabel}
    promises = {"precision": precision, "recall": recall}
    flags = cleaning.CleanFlags(
        goal={name: value for name, value in goal.items() if value is not None or name in typed},
        promises=[PromiseFlags.of(kind, words) for kind, words in promises.items() if words],
        batch=batch,
        confirm=confirm,
        ask_once=ask_once,
        second_look=second_look,
        restart=restart,
        seed=seed if "seed" in typed else None,
    )
    cleaning.clean(settings, job, flags, page)


@app.command(epilog="Example: surelabel estimate job --by channel")
@o.source(
    verified=o.Verified,
    corrections=o.Corrections,
    probs=o.Probs,
    classes=o.Classes,
    embeddings=o.Embeddings,
    evidence=o.Evidence,
)
@o.page
def estimate(
    *,
    context: typer.Context,
    source: Source,
    by: Annotated[str | None, Option(metavar="COL", help="Compare the segments that this column names.")] = None,
    prediction: Annotated[
        str | None, Option(metavar="COL", help="A model's predictions, for its accuracy: a column, or a file with ids.")
    ] = None,
    versus: Annotated[str | None, Option(metavar="COL", help="Another model's, to see which is better.")] = None,
    within: Annotated[
        float | None, o.share_option("Check until each interval is this narrow: 0.02 is ±2 points, or of a mean ±0.02.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="With a table and --within: the new job's folder.")] = None,
    batch: o.Batch = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    confirm: o.Confirm = None,
    seed: o.Seed = 0,
    encoder: o.Encoder = None,
    learner: o.Learner = "auto",
    page: PageFlags,
) -> None:
    """Give true shares, a true mean, or a model's true accuracy, from a job's checks."""
    from surelabel.cli import estimating

    settings = settings_of(source, context)
    flags = estimating.EstimateFlags(by, prediction, versus, within, batch, confirm, as_json)
    estimating.estimate(settings, job_folder(settings.source, out), flags, page)


@app.command(epilog="Example: surelabel recheck job --by Ana")
def recheck(
    job: Annotated[Path, Argument(metavar="JOB", help="The folder of a cleaning job.")],
    *,
    by: Annotated[str | None, Option(metavar="NAME", help="The checker whose answers are in doubt.")] = None,
    unnamed: Annotated[bool, Option("--unnamed", help="The answers that came without a name.")] = False,
    everyone: Annotated[bool, Option("--all", help="Every answer.")] = False,
) -> None:
    """Take back one checker's answers, so that the job asks about those rows again."""
    from surelabel.cli import on_a_job

    if [by is not None, unnamed, everyone].count(True) != 1:
        raise typer.BadParameter("say whose answers, with one of --by NAME, --unnamed and --all.")
    on_a_job.recheck(job, "" if unnamed else by)


@app.command(epilog="Example: surelabel sample job -n 1000")
@o.source(corrections=o.Corrections)
def sample(
    *,
    context: typer.Context,
    source: Source,
    n: Annotated[int, Option("-n", metavar="N", help="How many rows, earlier ones included.")] = 1000,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The CSV to write or extend. A job keeps its own sample.")
    ] = None,
    extend: Annotated[
        Path | None, Option(metavar="FILE", help="An earlier sample to start from.", rich_help_panel=o.OTHER)
    ] = None,
    alpha: o.Alpha = 0.05,
    max_error: Annotated[float, o.share_option("The --max-error to plan for.")] = 0.02,
    seed: o.Seed = 0,
) -> None:
    """Draw random rows to check. They are what every guarantee rests on."""
    from surelabel.cli import checking, on_a_job

    settings = settings_of(source, context)
    if settings.source.job and not (out or extend):
        on_a_job.sample(settings.source.job, settings, n, alpha, max_error)
    else:
        out = needed_out(out, "a file for the sample")
        checking.sample(settings.source, n, out, extend, alpha, max_error, settings.seed)


@app.command(epilog="Example: surelabel review job")
@o.source()
@o.page
def review(
    *,
    context: typer.Context,
    source: Source,
    verified: Annotated[Path | None, Option(metavar="FILE", help="Check the random sample in this file.")] = None,
    run: Annotated[Path | None, Option(metavar="DIR", help="Review this run's suspects.")] = None,
    corrections: Annotated[Path | None, Option(metavar="FILE", help="Where the suspects' answers go.")] = None,
    show_label: Annotated[
        bool, Option("--show-label", help="Show the sample's given labels. It sways people.")
    ] = False,
    page: PageFlags,
) -> None:
    """Check labels in the browser, one row at a time, by keyboard."""
    from surelabel.cli import checking, on_a_job
    from surelabel.jobs.runs import CORRECTIONS

    settings = settings_of(source, context)
    job = settings.source.job
    if job and not (verified or run or corrections):
        on_a_job.review(job, settings, page, show_label=show_label)
        return
    if job and run and not corrections:
        corrections = job / CORRECTIONS
    checking.review(settings.source, verified, run, corrections, page, show_label=show_label)


@app.command(epilog="Example: surelabel audit tickets.csv --label team --out run")
@o.source(
    verified=o.Verified,
    corrections=o.Corrections,
    probs=o.Probs,
    classes=o.Classes,
    embeddings=o.Embeddings,
    evidence=o.Evidence,
)
def audit(
    *,
    context: typer.Context,
    source: Source,
    out: o.OutFolder,
    fdr: o.Fdr = 0.1,
    rule: o.Rule = "auto",
    rank_by: o.RankBy = "p_wrong",
    seed: o.Seed = 0,
    encoder: o.Encoder = None,
    learner: o.Learner = "auto",
) -> None:
    """Find the wrong labels, from the table alone or from your own probabilities."""
    from surelabel.cli import running

    settings = settings_of(source, context)
    running.audit(
        settings.source,
        out,
        typed_options(context),
        encoder=settings.encoder,
        learner=settings.learner,
        seed=settings.seed,
        rule=rule,
        fdr=fdr,
        rank_by=rank_by,
    )


@app.command(epilog="Example: surelabel fit job --out run")
@o.source(verified=o.Verified, corrections=o.Corrections, embeddings=o.Embeddings, evidence=o.Evidence)
@o.sets
def fit(
    *,
    context: typer.Context,
    source: Source,
    out: o.OutFolder,
    sets: o.SetFlags,
    method: Annotated[
        str,
        Option(
            metavar="NAME",
            help="auto, blend, correct, conf_mwn, ce_mwn, ce, gce, prune, co_teaching, conftr or ce_conftr.",
            rich_help_panel=o.MODEL,
        ),
    ] = "auto",
    seed: o.Seed = 0,
    audit: Annotated[bool, Option(help="Find the wrong labels too.", rich_help_panel=o.AUDIT)] = True,
    fdr: o.Fdr = 0.1,
    rule: o.Rule = "auto",
    cv_plus: Annotated[
        int | None, Option(metavar="FOLDS", help="Calibrate by CV+, for small data.", rich_help_panel=o.SETS)
    ] = None,
    keep_copies: Annotated[
        bool,
        Option("--keep-copies", help="Equal rows are separate observations, not duplicates.", rich_help_panel=o.SETS),
    ] = False,
    encoder: o.Encoder = None,
    learner: o.Learner = "auto",
) -> None:
    """Train a classifier through the noise, calibrate its sets, and find the wrong labels."""
    from surelabel.cli import running

    settings = settings_of(source, context)
    running.fit(
        settings.source,
        out,
        typed_options(context),
        sets,
        method=method,
        learner=settings.learner,
        encoder=settings.encoder,
        cv_plus=cv_plus,
        keep_copies=keep_copies,
        random_state=settings.seed,
        audit=audit,
        fdr=fdr,
        rule=rule,
    )


@app.command(epilog="Example: surelabel calibrate held_out.csv --label team --probs probs.npy --noise 0 --out run")
@o.source(probs=o.NeededProbs, verified=o.Verified, classes=o.Classes)
@o.sets
def calibrate(
    *,
    context: typer.Context,
    source: Source,
    out: o.OutFolder,
    sets: o.SetFlags,
    seed: o.Seed = 0,
) -> None:
    """Calibrate prediction sets on your own model's probabilities."""
    from surelabel.cli import running

    settings = settings_of(source, context)
    running.calibrate(settings.source, out, typed_options(context), sets, settings.seed)


@app.command(epilog="Example: surelabel predict run new.csv --out sets.csv")
def predict(
    run: o.RunFolder,
    new: Annotated[Path, Argument(metavar="NEW", help="New rows; after calibrate, their probabilities.")],
    *,
    out: o.OutFile,
    probs: Annotated[
        Path | None, Option(metavar="FILE", help="After calibrate, if NEW is a table of other columns.")
    ] = None,
    embeddings: o.Embeddings = None,
    id_column: o.Id = None,
    encoding: o.Encoding = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Write a prediction and a set of labels for each new row."""
    from surelabel.cli import predicting

    source = Source(new, None, id_column, None, encoding, probs=probs, embeddings=embeddings)
    predicting.predict(run, source, out, as_json=as_json)


@app.command(epilog="Example: surelabel evaluate run test.csv --label team")
def evaluate(
    run: o.RunFolder,
    test: Annotated[Path, Argument(metavar="TEST", help="Labelled rows that the model never saw.")],
    *,
    label: o.Label = None,
    verified: o.Verified = None,
    versus: Annotated[Path | None, Option(metavar="DIR", help="Another model from fit, to compare with.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    probs: Annotated[Path | None, Option(metavar="FILE", help="After calibrate: these rows' probabilities.")] = None,
    embeddings: o.Embeddings = None,
    id_column: o.Id = None,
    encoding: o.Encoding = None,
) -> None:
    """Measure accuracy, coverage and set size, also where some of the test labels are wrong."""
    from surelabel.cli import predicting

    source = Source(test, label, id_column, None, encoding, verified, probs=probs, embeddings=embeddings)
    predicting.evaluate(run, source, versus, as_json=as_json)


@app.command(epilog="Example: surelabel export job --out cleaned.csv")
@o.source(verified=o.Verified, corrections=o.Corrections)
def export(
    *,
    context: typer.Context,
    source: Source,
    out: o.OutFile,
    run: Annotated[Path | None, Option(metavar="DIR", help="The run whose flags --flagged acts on.")] = None,
    flagged: Annotated[
        str, Option(metavar="ACTION", help="For flagged rows that nobody checked: keep, drop or relabel.")
    ] = "keep",
) -> None:
    """Write your table with the checked labels applied. All else stays as it was."""
    from surelabel.cli import checking, on_a_job

    source = settings_of(source, context).source
    if source.job and run is None and flagged == "keep":
        on_a_job.export(source.job, source, out)
    else:
        checking.export(source, out, run, flagged)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A fault in the input or the disk ends in one line, not a traceback."""
    try:
        app(arguments, prog_name="surelabel")
    except Exception as error:
        from surelabel.cli.terminal import complain

        if not complain(error):
            raise
        sys.exit(1)
