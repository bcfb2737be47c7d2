"""Replies side by side, each after all that its model read."""

from collections.abc import Sequence
from pathlib import Path

from bertviz_core.ui.view import View
from bertviz_core.wording import counted
from pages.write.twins import Reply

SCRIPT = Path(__file__).with_name("replies.js")


def show_replies(view: View, prompt: str, replies: Sequence[tuple[str, str, Reply]], title: str, key: str) -> None:
    """Each of `replies` is a heading, the prompt as its model read it, and what that wrote."""
    cards = []
    for heading, read, reply in replies:
        before, own, after = read.rpartition(prompt.strip())
        count = counted(len(reply.tokens), "token")
        ending = f"It stops after {count}" if reply.ended else f"Cut off here, after {count}"
        cards.append(
            {"heading": heading, "before": before, "prompt": own, "after": after, "reply": reply.text, "ending": ending}
        )
    colours = {name: getattr(view.palette, name) for name in ("panel", "faint", "rule", "chosen")}
    view.picture(SCRIPT, {"cards": cards, "colours": colours}, title, key)
