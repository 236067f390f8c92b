"""How good a job's checking was, in plain words. The figures are those of ``Cleaned.checking``."""

import math
from typing import Any

from surelabel.cleaning.result import Cleaned
from surelabel.core.errors import counted

MOST_CHECKERS = 10
ONLY_SURPRISES = (
    "Mostly surprising answers get another look, so these shares are far above how often a person slips. Use them to "
    "compare people."
)

ONE_PERSON = (
    "No row is known to have been seen by two people, so a mistake that someone makes every time wouldn't show."
)


def checking_with_checkers(result: Cleaned) -> list[str]:
    """All of it as lines, for where there is no table of the checkers."""
    checkers = result.checking["checkers"]
    lines = checking_in_words(result)
    lines += map(_checker_in_words, checkers[:MOST_CHECKERS])
    if len(checkers) > MOST_CHECKERS:
        lines.append(f"Those are the first {MOST_CHECKERS} of {len(checkers):,} checkers.")
    return [*filter(None, [*lines, caveat(result.checking)])]


def checking_in_words(result: Cleaned) -> list[str]:
    """The estimate of slips takes them to be random, which a refuted job speaks against."""
    checking = result.checking
    looks = counted(checking["looks"], "look")
    if confirmed := checking["confirmed"]:
        lines = [
            f"The checking took {looks}. The job asked again about {counted(confirmed, 'surprising answer')}, which "
            f"overturned {checking['overturned']:,}."
        ]
    elif checking["second_looks"]:
        lines = [f"The checking took {looks}."]
    elif checking["slip_rate"] is not None:
        lines = [f"The checking took {looks}. No answer was surprising enough to be asked again."]
    else:
        lines = [f"The checking took {looks}. Nobody looked at any row twice, so the answers themselves are untested."]
    if compared := checking["second_looks"]:
        differed = checking["second_looks_differed"]
        answers = counted(compared, "answer")
        lines.append(f"A blind second look at {answers} differed in {differed:,} ({differed / compared:.0%}).")
    if checking["slip_rate"] is not None and not result.checks.refutations:
        lines.append(_slips_in_words(checking, result.certificate))
    return lines


def _slips_in_words(checking: dict[str, Any], certificate: dict[str, Any] | None) -> str:
    most = counted(max(1, math.ceil(checking["slips_left_high"])), "wrong label")
    if not checking["slip_rate"]:
        sentences = [f"No slip came to light. Unnoticed ones may still add up to {most}."]
    else:
        sentences = [
            f"About {checking['slip_rate']:.1%} of the looks were slips. Those that went unnoticed may add up to "
            f"{most}, and the best guess is {checking['slips_left']:,.0f}."
        ]
    if certificate and certificate["most_wrong"] and certificate["set_aside_for_slips"]:
        room = certificate["set_aside_for_slips"]
        sentences.append(f"The certificate's {certificate['most_wrong']:,} leave room for {room:,} of them.")
    if unjudged := checking["unjudged"]:
        sentences.append(f"That leaves out {counted(unjudged, 'answer')} that the job took on trust.")
    return " ".join(sentences)


def _checker_in_words(checker: dict[str, Any]) -> str:
    opening = f"{checker['name']}: {counted(checker['looks'], 'look')}, {checker['overturned']:,} outvoted."
    if not checker["compared"]:
        return f"{opening} Nobody else saw the same rows."
    return (
        f"{opening} Others disagreed with {checker['disagreed']:,} of the {checker['compared']:,} that they saw too "
        f"({checker['share']:.0%}, likely {checker['low']:.0%} to {checker['high']:.0%})."
    )


def caveat(checking: dict[str, Any]) -> str:
    """What a reader must know beside these figures, if anything."""
    if any(checker["compared"] for checker in checking["checkers"]):
        return ONLY_SURPRISES if checking["confirmed"] else ""
    return ONE_PERSON if checking["confirmed"] or checking["second_looks"] else ""
