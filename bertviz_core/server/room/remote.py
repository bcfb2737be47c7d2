"""The teacher's screens: /remote, with the notes and the controls, and the projector's live updates."""

import asyncio
from dataclasses import dataclass
from typing import Literal

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from bertviz_core.decks import lecture
from bertviz_core.decks.answers import answer_store
from bertviz_core.errors import DeckError
from bertviz_core.server.room import files, snapshot, streams
from bertviz_core.server.room.request_checks import NO_CACHE, RequestRefusedError, can_teach, read_json, require_teacher


@dataclass(frozen=True)
class RemoteRequest:
    do: Literal["back", "next", "skip", "command", "show", "hide", "run"]
    step: str = ""  # the step that the remote showed; only Back and Next are valid on any step
    text: str = ""  # a command's name, or an answer


async def page(request: Request) -> Response:
    return files.file_response("remote.html") if can_teach(request) else files.file_response("teachers_only.html", 403)


async def projector_events(request: Request) -> Response:
    require_teacher(request)
    return streams.stream(lambda room: room.projector)


async def events(request: Request) -> Response:
    require_teacher(request)
    return streams.stream(lambda room: room.remote)


async def state(request: Request) -> Response:
    require_teacher(request)
    return JSONResponse((await asyncio.to_thread(snapshot.current)).remote, headers=NO_CACHE)


def _execute(action: RemoteRequest) -> None:
    with (store := answer_store()).write_transaction():
        if not (current := lecture.current_step()):
            raise RequestRefusedError(409, "No lecture is on. Press Present on the projector.")
        if action.do in ("back", "next"):
            lecture.advance(1 if action.do == "next" else -1)
        elif action.step != f"{current.deck_id}-{current.step.id}":
            raise RequestRefusedError(409, "The lecture had moved to another step, so nothing was done.")
        elif action.do == "skip":
            lecture.skip(1)
        elif action.do == "command":
            lecture.run_command(action.text)
        elif action.do != "hide" and not any(action.text in store.tally(one.id) for one in current.rounds):
            raise RequestRefusedError(409, "Nobody gives that answer any more.")
        elif action.do == "run":
            lecture.queue_sentence(action.text)
        else:
            lecture.moderate(current, action.text, shown=action.do == "show")


async def command(request: Request) -> Response:
    require_teacher(request)
    try:
        await asyncio.to_thread(_execute, await read_json(request, RemoteRequest))
    except DeckError as error:
        raise RequestRefusedError(503, str(error)) from error
    return await state(request)
