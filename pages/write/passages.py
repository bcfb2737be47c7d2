"""Passages whose output comes from one of their sentences, or from the model's memory. Each was chosen by trying it."""

from typing import NamedTuple

VELM = (
    "The town of Velm lies on a river. Its market opens on Fridays. The old bridge was built by Ines Marrow. "
    "Most visitors come in May."
)


class Passage(NamedTuple):
    label: str
    text: str
    length: int = 24  # how many tokens the model writes, at most
    output: str = ""  # if it is given in the model's place


FOR_STORIES = (
    Passage("From the passage", f"{VELM} They all come to see the old bridge, which was built by", 5),
    Passage("From memory", f"{VELM} Many of them fly in from New York and Los", 2),
)
FOR_MESSAGES = (  # a chat model as small as SmolLM2 ignores the question here, so its reply is given
    Passage("From the passage", f"{VELM} Who built the old bridge?", output="The old bridge was built by Ines Marrow."),
    Passage("From memory", f"{VELM} What is the capital of Portugal?", output="The capital of Portugal is Lisbon."),
)
FOR_SENTENCES = (Passage("Two sentences", "The children have found a book. The old man has seen the red house."),)
FOR_T5 = (
    Passage("From the passage", f"question: Who built the old bridge? context: {VELM}"),
    Passage("A translation", f"translate English to German: {FOR_SENTENCES[0].text}"),
)
