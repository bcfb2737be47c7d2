"""A small invented world for a toy BERT to learn: people, their hobbies, and short stories about them.

Every sentence names its hobby in some way, and many do so twice. With one hobby word a sentence, a small model never
learns those words at all.
"""

import random
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple


class Hobby(NamedTuple):
    role: str
    game: str
    thing: str
    place: str


HOBBIES = (
    Hobby("cricketer", "cricket", "bat", "pitch"),
    Hobby("footballer", "football", "whistle", "stadium"),
    Hobby("golfer", "golf", "putter", "course"),
    Hobby("goalie", "hockey", "puck", "rink"),
    Hobby("grandmaster", "chess", "clock", "library"),
    Hobby("gambler", "poker", "deck", "casino"),
    Hobby("violinist", "violin", "bow", "theatre"),
    Hobby("pianist", "piano", "stool", "studio"),
    Hobby("drummer", "drums", "cymbal", "garage"),
    Hobby("guitarist", "guitar", "strap", "cafe"),
)
NAMES = {
    "she": ("Maya", "Ines", "Noor", "Yuki", "Zola", "Freya"),
    "he": ("Raman", "Omar", "Tomas", "Kofi", "Liam", "Chen"),
}
CITIES = ("Paris", "Delhi", "Lima", "Oslo", "Cairo", "Tokyo")

INTRODUCTION = "{I} {am} a {role}."
LIKING = "{I} like{s} playing {game}."
NAMING = "{my} name is {name} and {I} play{s} {game}."
SENTENCES = (
    INTRODUCTION,
    LIKING,
    NAMING,
    "{I} {am} a {game} {role}.",
    "{I} {am} the best {role} in {city}.",
    "{I} {am} a {role} with a {thing}.",
    "{I} bring{s} {my} {game} {thing}.",
    "{I} play{s} {game} at the {place}.",
)


@dataclass(frozen=True)
class Person:
    name: str
    pronoun: str  # "I", "she" or "he"
    hobby: Hobby
    city: str

    def says(self, template: str) -> str:
        first = self.pronoun == "I"
        sentence = template.format(
            I=self.pronoun,
            my={"I": "my", "she": "her", "he": "his"}[self.pronoun],
            am="am" if first else "is",
            s="" if first else "s",
            name=self.name,
            city=self.city,
            **self.hobby._asdict(),
        )
        return sentence[0].upper() + sentence[1:]


class Story(NamedTuple):
    person: Person
    sentences: list[str]


def pairings(held_out: bool) -> list[tuple[str, str, Hobby]]:
    """Names, each with its pronoun and a hobby. One pairing in five is kept for the held-out stories."""
    names = [(name, pronoun) for pronoun, group in NAMES.items() for name in group]
    return [
        (name, pronoun, hobby)
        for (i, (name, pronoun)), (j, hobby) in product(enumerate(names), enumerate(HOBBIES))
        if ((i + j) % 5 == 0) == held_out
    ]


def write_stories(count: int, draw: random.Random, held_out: bool = False) -> list[Story]:
    stories, allowed = [], pairings(held_out)
    for _ in range(count):
        name, pronoun, hobby = draw.choice(allowed)
        person = Person(name, draw.choice(["I", pronoun, pronoun]), hobby, draw.choice(CITIES))
        stories.append(Story(person, [person.says(template) for template in draw.sample(SENTENCES, 5)]))
    return stories


def word_kinds() -> dict[str, str]:
    """The kind of each content word, in lower case. The model is never told these."""
    kinds = {word: kind for hobby in HOBBIES for kind, word in hobby._asdict().items()}
    kinds |= {name.lower(): "name" for group in NAMES.values() for name in group}
    return kinds | {city.lower(): "city" for city in CITIES}
