"""Edits for `deck_store.update`. Each returns a new deck, finds its step by id, and touches nothing else."""

from collections.abc import Callable
from dataclasses import replace

from bertviz_core.decks.deck import MAX_STEPS, Deck, DeckStep
from bertviz_core.errors import DeckError

REMOVED_FROM = "removed_from"  # the key under which a removed step remembers its index


def _index(deck: Deck, step_id: str) -> int:
    if (index := deck.index_of(step_id)) is None:
        raise DeckError("That step was removed in another window, so it is unchanged. Bring it back to change it.")
    return index


def edit_step(deck: Deck, step_id: str, update: Callable[[DeckStep], DeckStep]) -> Deck:
    index = _index(deck, step_id)
    return replace(deck, steps=(*deck.steps[:index], update(deck.steps[index]), *deck.steps[index + 1 :]))


def move_step(deck: Deck, step_id: str, by: int) -> Deck:
    """Move a step up or down. It stops at either end."""
    steps, index = list(deck.steps), _index(deck, step_id)
    steps.insert(max(0, index + by), steps.pop(index))
    return replace(deck, steps=tuple(steps))


def move_step_onto(deck: Deck, step_id: str, other_id: str) -> Deck:
    """Move a step to another step's position."""
    return move_step(deck, step_id, _index(deck, other_id) - _index(deck, step_id))


def remove_step(deck: Deck, step_id: str) -> Deck:
    if (index := deck.index_of(step_id)) is None:
        return deck
    step = replace(deck.steps[index], extra=deck.steps[index].extra | {REMOVED_FROM: index})
    return replace(deck, steps=deck.steps[:index] + deck.steps[index + 1 :], removed=(*deck.removed, step)[-MAX_STEPS:])


def restore_step(deck: Deck, step_id: str) -> Deck:
    """Put a removed step back at the position that it had."""
    if (step := next((step for step in deck.removed if step.id == step_id), None)) is None:
        return deck
    steps, extra = list(deck.steps), dict(step.extra)
    index = extra.pop(REMOVED_FROM, None)
    steps.insert(min(max(index, 0), len(steps)) if isinstance(index, int) else len(steps), replace(step, extra=extra))
    return replace(deck, steps=tuple(steps), removed=tuple(other for other in deck.removed if other.id != step_id))
