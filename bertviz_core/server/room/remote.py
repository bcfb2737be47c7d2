"""The teacher's screens: /remote, with the notes and the controls, and the news that the projector follows."""

import asyncio
from dataclasses import dataclass
from typing import Literal

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from bertviz_core.decks import lecture
from bertviz_core.decks.answers import answers
from bertviz_core.errors import DeckError
from bertviz_core.server.room import files, snapshot, streams
from bertviz_core.server.room.guards import NO_CACHE, RefusedError, body_of, require_teacher, teaches


@dataclass(frozen=True)
class Order:
    do: Literal["back", "next", "skip", "command", "show", "hide", "run"]
    step: str = ""  # the one that the remote showed; only Back and Next hold for any
    text: str = ""  # a command's name, or an answer


async def page(request: Request) -> Response:
    return files.file("remote.html") if teaches(request) else files.file("teachers_only.html", 403)


async def projector_events(request: Request) -> Response:
    require_teacher(request)
    return streams.stream(lambda room: room.projector)


async def events(request: Request) -> Response:
    require_teacher(request)
    return streams.stream(lambda room: room.remote)


async def news(request: Request) -> Response:
    require_teacher(request)
    return JSONResponse((await asyncio.to_thread(snapshot.current)).remote, headers=NO_CACHE)


def _obey(order: Order) -> None:
    with (store := answers()).changing():
        if not (here := lecture.now()):
            raise RefusedError(409, "No lecture is on. Press Present on the projector.")
        if order.do in ("back", "next"):
            lecture.turn(1 if order.do == "next" else -1)
        elif order.step != f"{here.deck_id}-{here.step.id}":
            raise RefusedError(409, "The lecture had moved to another step, so nothing was done.")
        elif order.do == "skip":
            lecture.skip(1)
        elif order.do == "command":
            lecture.command(order.text)
        elif order.do != "hide" and not any(order.text in store.tally(one.id) for one in here.rounds):
            raise RefusedError(409, "Nobody gives that answer any more.")
        elif order.do == "run":
            lecture.try_sentence(order.text)
        else:
            lecture.moderate(here, order.text, shown=order.do == "show")


async def command(request: Request) -> Response:
    require_teacher(request)
    try:
        await asyncio.to_thread(_obey, await body_of(request, Order))
    except DeckError as error:
        raise RefusedError(503, str(error)) from error
    return await news(request)
