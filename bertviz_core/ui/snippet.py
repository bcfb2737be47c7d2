"""A view's "The same in Python": the calls that give its numbers, and the one that draws its picture."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from bertviz_core.server import upload_store
from bertviz_core.ui.settings import SCREEN_SETTINGS, Settings

START = "import bertviz_core as bv"


def _literal(settings: Settings, value: str) -> str:
    """Uploaded files become paths in the working folder."""
    content = upload_store.get(settings.caller, value) if upload_store.is_key(value) else value
    if isinstance(content, tuple):
        names = [PurePath(name).name for name, _ in content]
        return repr(names[0]) if len(names) == 1 else f"[{', '.join(f'Path({name!r})' for name in names)}]"
    return content if re.fullmatch("0|[1-9][0-9]{0,8}", content or "") else repr(content)


def picture_call(route: str, settings: Settings, model_setting: str) -> list[str]:
    """`model_setting` is the one that names the snippet's `model`."""
    names = sorted((settings.read & set(settings.values)) - SCREEN_SETTINGS - {"model", model_setting})
    arguments = [f"{name}={_literal(settings, settings.values[name])}" for name in names]
    imports = ["from pathlib import Path"] if any(argument.endswith(")]") for argument in arguments) else []
    return [
        '# The picture, in a notebook. In a script, add .save("picture.html").',
        *imports,
        f"bv.show({', '.join([repr(route), f'{model_setting}=model', *arguments])})",
    ]


def snippet(model_name: str, numbers: Sequence[str], picture: Sequence[str]) -> str:
    """The last of the `numbers` is an assignment, whose value is printed."""
    printed = f"print({numbers[-1].partition(' = ')[0]})"
    return "\n".join([START, "", f"model = bv.load({model_name!r})", *numbers, printed, "", *picture])
