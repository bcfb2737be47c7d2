"""Which model does a task: the user's own if it can, and otherwise a public one."""

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.tasks.relevance import is_cross_encoder
from bertviz_core.analysis.tasks.similarity import is_embedding_model
from bertviz_core.analysis.tasks.token_heads import fine_tuned_for
from bertviz_core.analysis.tasks.zero_shot import entailment_id
from bertviz_core.checkpoints import catalogue

DEFAULT_MODELS = {
    "label": catalogue.SENTIMENT_MODEL,
    "tag": catalogue.NER_MODEL,
    "answer": catalogue.QA_MODEL,
    "similar": catalogue.EMBEDDING_MODEL,
    "rank": catalogue.RERANKER_MODEL,
    "zero-shot": catalogue.NLI_MODEL,
}


def supports_task(model: LoadedModel | None, task: str) -> bool:
    if model is None:
        return False
    if task == "zero-shot":
        return entailment_id(model) is not None
    return {"similar": is_embedding_model(model), "rank": is_cross_encoder(model)}.get(
        task, fine_tuned_for(model) == task
    )
