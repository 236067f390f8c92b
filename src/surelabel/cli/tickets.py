"""The tutorial's made-up support tickets."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

# Shares of the tickets
NOISE = 0.1
VAGUE = 0.06
TWO_TOPICS = 0.25

THINGS = [
    "kettle",
    "lamp",
    "headset",
    "backpack",
    "monitor",
    "blender",
    "jacket",
    "router",
    "tent",
    "keyboard",
    "speaker",
    "chair",
    "watch",
    "printer",
]
OPENINGS = ("", "", "Hello. ", "Hi there, quick question. ", "Good morning. ", "Second time writing. ", "Urgent! ")
ENDINGS = ("", "", " Thanks.", " Please help.", " What can you do?", " I need this sorted by Friday.", " Not happy.")
VAGUE_MESSAGES = ("Something is wrong with my {} order.", "Can someone call me about the {}?", "Any news on the {}?")


@dataclass(frozen=True)
class Team:
    """A team's share of the tickets, the team that it is mixed up with, and what its customers write."""

    share: float
    mixed_up_with: str
    messages: tuple[str, ...]


TEAMS = {
    "shipping": Team(
        share=0.34,
        mixed_up_with="returns",
        messages=(
            "The {} still hasn't arrived.",
            "Tracking for my {} stopped three days ago.",
            "The courier left the {} next door.",
            "Can you send the {} to another address?",
            "When will the {} be dispatched?",
            "The parcel with my {} is lost.",
        ),
    ),
    "billing": Team(
        share=0.26,
        mixed_up_with="returns",
        messages=(
            "I was charged twice for the {}.",
            "The invoice for the {} shows the wrong tax.",
            "My card was declined for the {}.",
            "The discount on the {} wasn't applied.",
            "I need a receipt for the {}.",
            "Why did the {} cost more at checkout?",
        ),
    ),
    "returns": Team(
        share=0.2,
        mixed_up_with="billing",
        messages=(
            "I want to send the {} back.",
            "Can I exchange the {} for another size?",
            "I need a return label for the {}.",
            "You got the {} back, so where is my refund?",
            "I changed my mind about the {}.",
            "Is it too late to return the {}?",
        ),
    ),
    "technical": Team(
        share=0.14,
        mixed_up_with="account",
        messages=(
            "The {} won't switch on.",
            "How do I set up the {}?",
            "The {} stopped working after a week.",
            "The app can't find my {}.",
            "The {} makes a strange noise.",
            "Is there a manual for the {}?",
        ),
    ),
    "account": Team(
        share=0.06,
        mixed_up_with="technical",
        messages=(
            "I can't log in to see my {} order.",
            "The password reset for my {} order never came.",
            "Please delete my profile once the {} is settled.",
            "Change the email on my {} order.",
        ),
    ),
}


def tickets(n: int, seed: int = 0) -> tuple[pd.DataFrame, np.ndarray]:
    """A table whose ``team`` is partly wrong, mostly in favour of a similar team; and the true teams."""
    rng = np.random.default_rng(seed)
    names = list(TEAMS)
    true = rng.choice(names, n, p=[team.share for team in TEAMS.values()]).astype(object)
    similar = [TEAMS[name].mixed_up_with for name in true]
    slips = np.where(rng.random(n) < 0.7, similar, rng.choice(names, n))

    def sentence(templates: tuple[str, ...]) -> str:
        return rng.choice(templates).format(rng.choice(THINGS))

    def message(name: str) -> str:
        text = sentence(VAGUE_MESSAGES if rng.random() < VAGUE else TEAMS[name].messages)
        if rng.random() < TWO_TOPICS:
            other = TEAMS[rng.choice(names)]
            text += f" Less important: {sentence(other.messages)}"
        return rng.choice(OPENINGS) + text + rng.choice(ENDINGS)

    columns = {
        "ticket": [f"T-{10_000 + row}" for row in range(n)],
        "message": [message(name) for name in true],
        "channel": rng.choice(["email", "chat", "phone"], n, p=[0.5, 0.35, 0.15]),
        "order_value": np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(3.8, 0.7, n).round(2)),
        "team": np.where(rng.random(n) < NOISE, slips, true),
    }
    return pd.DataFrame(columns), true
