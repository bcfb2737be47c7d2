"""A small invented world for a toy BERT to learn: people, their hobbies, and short stories about them.

Every sentence names its hobby in some way, and many do so twice. With one hobby word a sentence, a small model never
learns those words at all.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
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

INTRODUCTION = "{I} {am} a {role}."  # in every story: only another sentence can give its role away
LIKING = "{I} like{s} playing {game}."
NAMING = "{my} name is {name} and {I} play{s} {game}."
SENTENCES = (
    LIKING,
    NAMING,
    "{I} {am} a {game} {role}.",
    "{I} {am} the best {role} in {city}.",
    "{I} {am} a {role} with a {thing}.",
    "{I} bring{s} {my} {game} {thing}.",
    "{I} play{s} {game} at the {place}.",
    # The held-out questions use LIKING, so training never sees it beside an introduction. These two it does see there.
    "{I} love{s} playing {game}.",
    "{I} enjoy{s} playing {game}.",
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


@cache
def make_stories(held_out: bool = False) -> tuple[Story, ...]:
    """The stories that every run trains on, or those that it is scored on. They are the same for every seed."""
    stories, allowed, rng = [], pairings(held_out), random.Random(int(held_out))
    for _ in range(300 if held_out else 6000):
        name, pronoun, hobby = rng.choice(allowed)
        person = Person(name, rng.choice(["I", pronoun, pronoun]), hobby, rng.choice(CITIES))
        templates = rng.sample(SENTENCES, 2)  # few, so that most pairs hold the introduction
        templates.insert(rng.randint(0, 2), INTRODUCTION)
        stories.append(Story(person, [person.says(template) for template in templates]))
    return tuple(stories)


def words_of(sentence: str) -> list[str]:
    return sentence.replace(".", " .").split()


@cache
def vocabulary() -> tuple[str, ...]:
    return tuple(
        sorted({word for story in make_stories() for text in story.sentences for word in words_of(text.lower())})
    )


def as_text(stories: Sequence[Story]) -> str:
    """In the form of a user's own corpus: a blank line between documents."""
    return "\n\n".join(" ".join(story.sentences) for story in stories) + "\n"


def word_kinds() -> dict[str, str]:
    """The kind of each content word, in lower case. The model is never told these."""
    kinds = {word: kind for hobby in HOBBIES for kind, word in hobby._asdict().items()}
    kinds |= {name.lower(): "name" for group in NAMES.values() for name in group}
    return kinds | {city.lower(): "city" for city in CITIES}
