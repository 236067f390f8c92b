"""Figures as they stand in a sentence."""


def counted(number: float, noun: str) -> str:
    """The number and its noun, such as "1 row" or "2,000 rows"."""
    ending = "" if round(number) == 1 else "s"
    return f"{number:,.0f} {noun}{ending}"
