"""The tutorial's made-up support tickets."""

import numpy as np
import pandas as pd

NOISE, VAGUE, TWO_TOPICS = 0.1, 0.06, 0.25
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
UNCLEAR = ("Something is wrong with my {} order.", "Can someone call me about the {}?", "Any news on the {}?")
# Each team's share of the tickets, the team that it is mixed up with, and what its customers write.
TEAMS = {
    "shipping": (
        0.34,
        "returns",
        (
            "The {} still hasn't arrived.",
            "Tracking for my {} stopped three days ago.",
            "The courier left the {} next door.",
            "Can you send the {} to another address?",
            "When will the {} be dispatched?",
            "The parcel with my {} is lost.",
        ),
    ),
    "billing": (
        0.26,
        "returns",
        (
            "I was charged twice for the {}.",
            "The invoice for the {} shows the wrong tax.",
            "My card was declined for the {}.",
            "The discount on the {} wasn't applied.",
            "I need a receipt for the {}.",
            "Why did the {} cost more at checkout?",
        ),
    ),
    "returns": (
        0.2,
        "billing",
        (
            "I want to send the {} back.",
            "Can I exchange the {} for another size?",
            "I need a return label for the {}.",
            "You got the {} back, so where is my refund?",
            "I changed my mind about the {}.",
            "Is it too late to return the {}?",
        ),
    ),
    "technical": (
        0.14,
        "account",
        (
            "The {} won't switch on.",
            "How do I set up the {}?",
            "The {} stopped working after a week.",
            "The app can't find my {}.",
            "The {} makes a strange noise.",
            "Is there a manual for the {}?",
        ),
    ),
    "account": (
        0.06,
        "technical",
        (
            "I can't log in to see my {} order.",
            "The password reset for my {} order never came.",
            "Please delete my profile once the {} is settled.",
            "Change the email on my {} order.",
        ),
    ),
}


def tickets(n: int, seed: int = 0) -> tuple[pd.DataFrame, np.ndarray]:
    """A table whose ``team`` is partly wrong, mostly in favour of a similar team; and the true teams."""
    rng, names = np.random.default_rng(seed), [*TEAMS]
    true = rng.choice(names, n, p=[share for share, _, _ in TEAMS.values()]).astype(object)
    slips = np.where(rng.random(n) < 0.7, [TEAMS[team][1] for team in true], rng.choice(names, n))

    def message(team: str) -> str:
        said = [rng.choice(UNCLEAR if rng.random() < VAGUE else TEAMS[team][2]).format(rng.choice(THINGS))]
        if rng.random() < TWO_TOPICS:
            said.append(f"Less important: {rng.choice(TEAMS[rng.choice(names)][2]).format(rng.choice(THINGS))}")
        return rng.choice(OPENINGS) + " ".join(said) + rng.choice(ENDINGS)

    columns = {
        "ticket": [f"T-{10_000 + row}" for row in range(n)],
        "message": [*map(message, true)],
        "channel": rng.choice(["email", "chat", "phone"], n, p=[0.5, 0.35, 0.15]),
        "order_value": np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(3.8, 0.7, n).round(2)),
        "team": np.where(rng.random(n) < NOISE, slips, true),
    }
    return pd.DataFrame(columns), true
