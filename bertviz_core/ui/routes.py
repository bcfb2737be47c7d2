"""The app's pages, in the order of the sidebar."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Route:
    section: str
    title: str
    path: str  # in the URL; the file is pages/PATH.py, with "_" for "-"

    @property
    def file(self) -> str:
        return f"pages/{self.path.replace('-', '_') or 'attention'}.py"


ROUTES = (
    Route("Explore", "Attention", ""),
    Route("Learn", "1 Tokens", "tokens"),
    Route("Learn", "2 Positions", "positions"),
    Route("Learn", "3 Inside a layer", "layer"),
    Route("Learn", "4 Masking", "masking"),
    Route("Learn", "5 Fill the mask", "fill-mask"),
    Route("Learn", "6 Next sentence", "next-sentence"),
    Route("Train", "7 Copy task", "copy-task"),
    Route("Train", "8 Pre-train", "pretrain"),
    Route("Train", "9 Fine-tune", "finetune"),
    Route("Investigate", "Head atlas", "atlas"),
    Route("Investigate", "What matters", "what-matters"),
    Route("Investigate", "Compare", "compare"),
    Route("Investigate", "Tasks", "tasks"),
)


def route(path: str) -> Route:
    return next(found for found in ROUTES if found.path == path)


def after(path: str, step: int = 1) -> Route:
    """The next page, or with −1 the one before; after the last comes the first."""
    return ROUTES[(ROUTES.index(route(path)) + step) % len(ROUTES)]
