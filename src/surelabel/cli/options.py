"""The arguments and options that several commands share."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from surelabel.tables.source import Source

READING, SETS, AUDIT, MODEL = "Reading the data", "Prediction sets", "Wrong labels", "The model"
PAGE, OTHER = "The checking page", "Less common"
PROMISES = "Promises for a class"
PANELS = (PROMISES, READING, PAGE, MODEL, SETS, AUDIT, OTHER)
NONE = "none"


def share(typed: str | float) -> float:
    """0.02, or 2%."""
    text = str(typed).strip()
    if text.endswith("%"):
        return float(f"{text.removesuffix('%').strip()}e-2")  # dividing by 100 would add a rounding error
    return float(text)


def share_or_none(typed: str | float) -> float | None:
    return None if str(typed).strip().lower() == NONE else share(typed)


def share_option(words: str, panel: str | None = None) -> Any:
    return Option(metavar="SHARE", parser=share, help=words, rich_help_panel=panel)


Data = Annotated[
    Path, Argument(metavar="DATA", help="CSV, TSV, Parquet, JSON, Excel, a folder of images, or a job's folder.")
]
RunFolder = Annotated[Path, Argument(metavar="DIR", help="The folder that fit or calibrate wrote.")]
Label = Annotated[str | None, Option(metavar="COL", help="The column of labels. A folder of images needs none.")]
Labels = Annotated[
    list[str] | None,
    Option(
        metavar="COL",
        help="The column of labels; repeat it for each annotator's. A job or images need none.",
    ),
]
OutFolder = Annotated[Path, Option(metavar="DIR", help="The folder for the results.")]
OutFile = Annotated[Path, Option(metavar="FILE", help="The file to write.")]
Verified = Annotated[
    str | None, Option(metavar="FILE", help="True labels of a random sample: the file from `sample`, or a column.")
]
Corrections = Annotated[Path | None, Option(metavar="FILE", help="True labels of rows picked any other way.")]
Seed = Annotated[
    int, Option(min=0, show_default=False, metavar="N", help="The seed of everything random.", rich_help_panel=OTHER)
]

Id = Annotated[
    str | None,
    Option("--id", metavar="COL", help="Name rows by this column, not by position.", rich_help_panel=READING),
]
Annotator = Annotated[
    str | None,
    Option(metavar="COL", help="Each row is a vote by this person, on the item of --id.", rich_help_panel=READING),
]
Group = Annotated[
    str | None,
    Option(
        metavar="COL",
        help="Each row's customer, patient or the like, where rows share one. Claims are then about new ones.",
        rich_help_panel=READING,
    ),
]
Ignore = Annotated[
    list[str] | None, Option(metavar="COL", help="A column to leave out. Repeat for more.", rich_help_panel=READING)
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Of the text files, if not UTF-8, such as cp1252.", rich_help_panel=READING)
]
Kind = Annotated[
    str | None,
    Option(
        metavar="NAME", help="What a label is: class, tags, number or text. At first class.", rich_help_panel=READING
    ),
]
Tolerance = Annotated[
    float | None,
    Option(metavar="X", help="How far a number may be from the truth and still be right.", rich_help_panel=READING),
]
Encoder = Annotated[
    list[str] | None,
    Option(
        metavar="NAME",
        help="A pretrained model for text or images: auto, a Hugging Face name or a folder.",
        rich_help_panel=MODEL,
    ),
]
Evidence = Annotated[
    list[str] | None,
    Option(
        metavar="COL",
        help="A column that says how good each label is, such as an LLM's confidence. It is never a feature. Repeat "
        "for more.",
        rich_help_panel=MODEL,
    ),
]
Learner = Annotated[str, Option(metavar="NAME", help="auto, trees, network or linear.", rich_help_panel=MODEL)]
Embeddings = Annotated[
    Path | None, Option(metavar="FILE", help="A .npy file with a vector for each row.", rich_help_panel=MODEL)
]
PROBS = "Your model's out-of-sample probabilities, a row for each row of the data: .npy, CSV or Parquet."
Probs = Annotated[Path | None, Option(metavar="FILE", help=PROBS, rich_help_panel=MODEL)]
NeededProbs = Annotated[Path | None, Option(metavar="FILE", help=f"{PROBS} A job has its own.")]
Classes = Annotated[
    str | None,
    Option(
        metavar="A,B,...",
        help="The class of each unnamed probability column. By default, the sorted labels. With --kind tags, "
        "further tags that answers may have.",
        rich_help_panel=MODEL,
    ),
]

Target = Annotated[
    float | None,
    Option(
        metavar="SHARE",
        parser=share_or_none,
        help="The share of wrong labels that may be left, or none. At first 0.02, unless you ask for a promise.",
    ),
]
Precision = Annotated[
    list[str] | None,
    Option(
        metavar="[CLASS=]SHARE",
        help="Of the rows labelled CLASS, at least this share really are. Without CLASS=, for every class. Repeat for "
        "more; none drops the unfinished ones.",
        rich_help_panel=PROMISES,
    ),
]
Recall = Annotated[
    list[str] | None,
    Option(
        metavar="CLASS=SHARE",
        help="The rows labelled CLASS hold at least this share of all real ones. Repeat for more; none drops the "
        "unfinished ones.",
        rich_help_panel=PROMISES,
    ),
]

Batch = Annotated[
    int | None, Option(min=1, metavar="N", help="In place of the page, write N rows to DIR/to_check.csv.")
]
Confirm = Annotated[
    bool | None,
    Option(help="Ask again about surprising answers, since everyone slips. At first on.", rich_help_panel=OTHER),
]

Fdr = Annotated[float, share_option("The allowed share of false flags.", AUDIT)]
Rule = Annotated[
    str,
    Option(
        metavar="NAME",
        help="auto, fdr, conformalized, prune_by_noise_rate, prune_by_class, both, confident_joint or argmax.",
        rich_help_panel=AUDIT,
    ),
]
RankBy = Annotated[
    str,
    Option(
        metavar="NAME",
        help="p_wrong, self_confidence, normalized_margin or confidence_weighted_entropy.",
        rich_help_panel=AUDIT,
    ),
]

Alpha = Annotated[float, share_option("The share of predicted sets that may miss the true label.")]
Score = Annotated[
    str,
    Option(
        "--score", "--nonconformity", metavar="NAME", help="hps, aps, raps, saps or zero_one.", rich_help_panel=SETS
    ),
]
Penalty = Annotated[float | None, Option(metavar="X", help="For raps and saps.", rich_help_panel=SETS)]
FreeRanks = Annotated[int | None, Option(metavar="N", help="For raps: ranks with no penalty.", rich_help_panel=SETS)]
Unrandomized = Annotated[
    bool, Option("--unrandomized", help="For aps, raps and saps: larger sets, with no draw.", rich_help_panel=SETS)
]
Tune = Annotated[bool, Option("--tune", help="Choose the parameters of raps or saps.", rich_help_panel=SETS)]
ByClass = Annotated[
    bool, Option("--by-class", help="Cover each class, not only the average row.", rich_help_panel=SETS)
]
NeverEmpty = Annotated[bool, Option("--never-empty", help="Give every set a label at least.", rich_help_panel=SETS)]
Noise = Annotated[
    str | None,
    Option(
        metavar="RATE",
        help="In place of --verified: 0 if all labels are true, a known share of wrong ones, or a file with the "
        "transition matrix (rows true, columns given).",
        rich_help_panel=SETS,
    ),
]
Margin = Annotated[
    str, Option(metavar="NAME", help="With --noise: auto, average, high_probability or none.", rich_help_panel=SETS)
]
MaxError = Annotated[
    float | None,
    share_option("Accept the predictions that need no person, with at most this share of mistakes."),
]
Confidence = Annotated[float, share_option("The chance that the bound of --max-error holds.", SETS)]


@dataclass(frozen=True)
class SetFlags:
    """The options of sets, as they are typed."""

    alpha: Alpha = 0.05
    score: Score = "hps"
    penalty: Penalty = None
    free_ranks: FreeRanks = None
    unrandomized: Unrandomized = False
    tune: Tune = False
    by_class: ByClass = False
    never_empty: NeverEmpty = False
    noise: Noise = None
    margin: Margin = "auto"
    max_error: MaxError = None
    confidence: Confidence = 0.95


def _default(kind: Any, option: str, hint: Any) -> Any:
    return Parameter.empty if hint == Data else getattr(kind, option)


def _place(parameter: Parameter) -> int:
    """--help shows its panels in the order in which their options come."""
    panel = getattr(getattr(parameter.annotation, "__metadata__", [None])[0], "rich_help_panel", None)
    return PANELS.index(panel) + 1 if panel in PANELS else 0


def bundle(name: str, kind: Any, /, **options: Any) -> Callable[[Any], Any]:
    """A decorator. The command's argument ``name`` appears as ``options``, and arrives as one ``kind`` made of them."""

    def decorate(command: Any) -> Any:
        @functools.wraps(command)
        def bundled(**arguments: Any) -> None:
            command(**{name: kind(**{option: arguments.pop(option) for option in options})}, **arguments)

        shown = [
            Parameter(option, Parameter.KEYWORD_ONLY, default=_default(kind, option, hint), annotation=hint)
            for option, hint in options.items()
        ]
        own = signature(command).parameters.values()
        spread = sorted((new for old in own for new in (shown if old.name == name else [old])), key=_place)
        bundled.__signature__ = Signature(spread)  # type: ignore[attr-defined]
        bundled.__annotations__ = {part.name: part.annotation for part in spread}
        return bundled

    return decorate


def source(**files: Any) -> Callable[[Any], Any]:
    """The table and how to read it, with the options for those of ``Source``'s other ``files`` that a command takes."""
    reading = {"id_column": Id, "annotator": Annotator, "group": Group, "ignore": Ignore, "encoding": Encoding}
    return bundle("source", Source, path=Data, label=Labels, **files, kind=Kind, tolerance=Tolerance, **reading)


sets = bundle("sets", SetFlags, **SetFlags.__annotations__)


Guide = Annotated[
    Path | None,
    Option(metavar="FILE", help="A table with the columns class and guidance, for checkers.", rich_help_panel=PAGE),
]
Share = Annotated[
    bool,
    Option("--share", help="Let teammates on your network in, by a secret link. Unencrypted.", rich_help_panel=PAGE),
]
Port = Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes any free port.", rich_help_panel=PAGE)]
Browser = Annotated[bool, Option(help="Open the page in a browser.", rich_help_panel=PAGE)]


@dataclass(frozen=True)
class PageFlags:
    guide: Guide = None
    share: Share = False
    port: Port = 8765
    browser: Browser = True


page = bundle("page", PageFlags, **PageFlags.__annotations__)
