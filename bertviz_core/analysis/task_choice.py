"""Which model does a task: the user's own if it can, and otherwise a public one."""

from bertviz_core.analysis.reader import Reader
from bertviz_core.analysis.relevance import ranks
from bertviz_core.analysis.similarity import embeds
from bertviz_core.analysis.task_heads import fine_tuned_for
from bertviz_core.checkpoints import catalogue

PUBLIC = {
    "label": catalogue.SENTIMENT_MODEL,
    "tag": catalogue.ENTITY_MODEL,
    "answer": catalogue.ANSWER_MODEL,
    "similar": catalogue.EMBEDDING_MODEL,
    "rank": catalogue.RANKING_MODEL,
}


def is_made_for(reader: Reader | None, task: str) -> bool:
    if reader is None:
        return False
    return {"similar": embeds(reader), "rank": ranks(reader)}.get(task, fine_tuned_for(reader) == task)
