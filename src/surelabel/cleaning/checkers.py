"""How good the checking was, in all and for each person."""

import math
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from surelabel.cleaning.looks import Comparison, Look, Looks
from surelabel.cleaning.progress import Progress
from surelabel.cleaning.slips import Slips
from surelabel.core.errors import InputError, quoted
from surelabel.core.intervals import clopper_pearson

CHECKER_FIGURES = ("looks", "overturned", "compared", "disagreed", "share", "low", "high")


def checking_figures(progress: Progress) -> dict[str, Any]:
    """docs/files.md explains each."""
    looks = progress.looks
    repeated = [row for row, seen in looks.of_row.items() if len(seen) > 1 and row not in looks.awaited]
    slips = Slips.of(looks, len(progress.classes))
    return {
        "looks": looks.made + len(looks.compared),
        "confirmed": len(repeated),
        "overturned": sum(looks.of_row[row][0].code != looks.standing(row).code for row in repeated),
        "unjudged": len(looks.of_row) - slips.judged,
        "slip_rate": round(slips.rate, 5) if slips.judged else None,
        "slips_left": round(slips.left(slips.rate), 1) if slips.judged else None,
        "slips_left_high": round(slips.left(slips.rate_range()[1]), 1) if slips.judged else None,
        "second_looks": len(looks.compared),
        "second_looks_differed": sum(comparison.differed for comparison in looks.compared.values()),
        "checkers": _by_checker(looks),
    }


def _by_checker(looks: Looks) -> list[dict[str, Any]]:
    """A look is compared if someone else looked at the row too. Others disagreed if the row was settled against it,
    or if a deliberate second look differed, which counts for both people since nothing settles it."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for row, seen in looks.of_row.items():
        standing = looks.standing(row)
        is_settled = row not in looks.awaited
        comparison = looks.compared.get(row)
        people = {look.by for look in seen}
        for look in seen:
            overturned = is_settled and look.code != standing.code
            by_others = is_settled and len(people) > 1
            by_second_look = comparison is not None and comparison.look.by != look.by
            differed = by_second_look and comparison is not None and _differs(comparison, look, standing)
            own = counts[look.by]
            own["looks"] += 1
            own["overturned"] += overturned
            own["compared"] += by_others or by_second_look
            own["disagreed"] += (by_others and overturned) or differed
        if comparison is not None:
            own = counts[comparison.look.by]
            own["looks"] += 1
            if people != {comparison.look.by}:
                own["compared"] += 1
                own["disagreed"] += comparison.differed
    return [_checker(name, counts[name]) for name in sorted(counts) if name]


def _differs(comparison: Comparison, look: Look, standing: Look) -> bool:
    return comparison.differed if look.code == standing.code else comparison.look.code != look.code


def _checker(name: str, counts: Counter[str]) -> dict[str, Any]:
    compared = counts["compared"]
    low, high = clopper_pearson(counts["disagreed"], compared)
    return {
        "name": name,
        "looks": counts["looks"],
        "overturned": counts["overturned"],
        "compared": compared,
        "disagreed": counts["disagreed"],
        "share": round(counts["disagreed"] / compared, 5) if compared else None,
        "low": round(float(low), 5),
        "high": round(float(high), 5),
    }


def _commonest_confusion(looks: Looks) -> tuple[tuple[int, int], int, int] | None:
    """The two classes that looks disagreed between most often, how often, and how many disagreements there were."""
    pairs: Counter[tuple[int, int]] = Counter()
    for row, seen in looks.of_row.items():
        if len(seen) == 1 and row not in looks.compared:
            continue
        codes = {look.code for look in seen}
        if row in looks.compared:
            codes.add(looks.compared[row].look.code)
        classes = sorted(code for code in codes if code >= 0)
        if len(classes) > 1:
            pairs[classes[0], classes[1]] += 1
    if not pairs:
        return None
    pair, count = pairs.most_common(1)[0]
    return pair, count, pairs.total()


def check_checker(looks: Looks, name: str | None) -> None:
    """Refuse a name that has given no answer."""
    names = {look.by for seen in looks.of_row.values() for look in seen}
    names |= {comparison.look.by for comparison in looks.compared.values()}
    if name is None or name in names:
        return
    missing = f"No answer is by {name!r}." if name else "No answer is without a name."
    named = sorted(names - {""})
    raise InputError(f"{missing} The checkers are {quoted(named)}." if named else f"{missing} No checker is named.")


def resting_on(looks: Looks, name: str | None) -> np.ndarray:
    """The rows whose answer nobody but this checker gave. For None, all that have an answer."""
    rows = []
    for row, seen in looks.of_row.items():
        standing = looks.standing(row)
        backers = {look.by for look in [*seen, looks.rulings.get(row, seen[0])] if look.code == standing.code}
        without_majority = not backers and any(look.by == name for look in seen)
        if name is None or backers == {name} or without_majority:
            rows.append(row)
    return np.array(sorted(rows), np.intp)


def confusion_warning(progress: Progress) -> list[str]:
    """Slips spread over all classes. Disagreements that gather on two show that people read those differently."""
    found = _commonest_confusion(progress.looks)
    if found is None:
        return []
    pair, count, total = found
    n_pairs = math.comb(len(progress.classes), 2)
    if clopper_pearson(count, total, 0.999)[0] <= max(1 / 4, 2 / n_pairs):
        return []
    first, second = (quoted([name]) for name in progress.classes[list(pair)].tolist())
    return [
        f"{count:,} of the {total:,} disagreements were between {first} and {second}. Someone may misunderstand those "
        "two, and a person who does gives the same answer again. Agree on what they mean, and recheck that person's "
        "rows."
    ]
