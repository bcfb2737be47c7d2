"""Group commit: the votes that arrive while the disk is busy share the next transaction, and its wait for the disk."""

import asyncio
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from bertviz_core.decks.answers import StoreError, answers
from bertviz_core.errors import DeckError


@dataclass
class Ballot:
    round: int
    voter: str
    answer: str
    outcome: str | Exception = ""  # the answer as it is counted, or why it is not


_waiting: deque[Ballot] = deque()
_writer = ThreadPoolExecutor(1, "votes")  # in their order, and with no crowd of threads before the store's lock


def _commit_waiting() -> None:
    if not (batch := [_waiting.popleft() for _ in range(len(_waiting))]):
        return
    try:
        with (store := answers()).changing():
            for ballot in batch:
                try:
                    ballot.outcome = store.vote(ballot.round, ballot.voter, ballot.answer)
                except StoreError:
                    raise
                except DeckError as refusal:
                    ballot.outcome = refusal
    except Exception as error:  # the transaction was rolled back, so none of them may get a receipt
        for ballot in batch:
            ballot.outcome = error


async def cast(round_id: int, voter: str, answer: str) -> str:
    """As `Answers.vote`. It returns once the vote is on the disk."""
    _waiting.append(ballot := Ballot(round_id, voter, answer))
    await asyncio.shield(asyncio.wrap_future(_writer.submit(_commit_waiting)))  # this call or an earlier one takes it
    if isinstance(ballot.outcome, Exception):
        raise ballot.outcome
    return ballot.outcome
