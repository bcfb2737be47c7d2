"""Group commit: the votes that arrive while the disk is busy share the next transaction, and its wait for the disk."""

import asyncio
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from bertviz_core.decks.answers import AnswerStoreError, answer_store
from bertviz_core.errors import DeckError


@dataclass
class PendingVote:
    round: int
    voter: str
    answer: str
    outcome: str | Exception = ""  # the answer as it is counted, or why it is not


_pending: deque[PendingVote] = deque()
_writer = ThreadPoolExecutor(1, "votes")  # one thread keeps the votes in order, with no contention for the lock


def _commit_pending() -> None:
    if not (batch := [_pending.popleft() for _ in range(len(_pending))]):
        return
    try:
        with (store := answer_store()).write_transaction():
            for vote in batch:
                try:
                    vote.outcome = store.vote(vote.round, vote.voter, vote.answer)
                except AnswerStoreError:
                    raise
                except DeckError as refusal:
                    vote.outcome = refusal
    except Exception as error:  # the transaction was rolled back, so none of them may get a receipt
        for vote in batch:
            vote.outcome = error


async def cast(round_id: int, voter: str, answer: str) -> str:
    """As `AnswerStore.vote`. It returns once the vote is on the disk."""
    _pending.append(vote := PendingVote(round_id, voter, answer))
    await asyncio.shield(asyncio.wrap_future(_writer.submit(_commit_pending)))  # this call or an earlier one takes it
    if isinstance(vote.outcome, Exception):
        raise vote.outcome
    return vote.outcome
