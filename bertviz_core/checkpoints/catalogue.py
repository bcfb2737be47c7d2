"""The models that the picker offers, and the short names that people know them by."""

from dataclasses import dataclass

from bertviz_core.checkpoints.sources import from_url


@dataclass(frozen=True)
class CatalogueEntry:
    name: str
    repo: str
    title: str
    megabytes: int
    listed: bool = True  # in the picker; the others are offered by the pages that need them
    has_sbert_files: bool = False  # it has sentence-transformers' files


DEFAULT_MODEL = "bert-base-uncased"
MULTILINGUAL_MODEL = "bert-base-multilingual-cased"
GPT_MODEL = "distilgpt2"
CIRCUIT_MODEL = "gpt2"
CHAT_MODEL = "SmolLM2-135M-Instruct"
CHAT_BASE_MODEL = "SmolLM2-135M"  # the same model before its instruction tuning
TRANSLATION_MODEL = "t5-small"
ROPE_MODEL = "ModernBERT-base"
SENTIMENT_MODEL = "distilbert-base-uncased-finetuned-sst-2-english"
NER_MODEL = "bert-base-NER"
QA_MODEL = "distilbert-base-cased-distilled-squad"
EMBEDDING_MODEL = "all-MiniLM-L6-v2"
NLI_MODEL = "nli-MiniLM2-L6-H768"
RERANKER_MODEL = "ms-marco-MiniLM-L6-v2"
LESSON_MODELS = (DEFAULT_MODEL, "bert-tiny", GPT_MODEL)
FINE_TUNED_FROM = {
    SENTIMENT_MODEL: "distilbert-base-uncased",
    NER_MODEL: "bert-base-cased",
    CHAT_MODEL: CHAT_BASE_MODEL,
}

CATALOGUE = {
    entry.name: entry
    for entry in (
        CatalogueEntry(DEFAULT_MODEL, "google-bert/bert-base-uncased", "Base", 440),
        CatalogueEntry("bert-base-cased", "google-bert/bert-base-cased", "Cased", 436),
        CatalogueEntry(MULTILINGUAL_MODEL, "google-bert/bert-base-multilingual-cased", "Multilingual", 714),
        CatalogueEntry("bert-large-uncased", "google-bert/bert-large-uncased", "Large", 1345),
        CatalogueEntry("bert-tiny", "google/bert_uncased_L-2_H-128_A-2", "Tiny", 18),
        CatalogueEntry("distilbert-base-uncased", "distilbert/distilbert-base-uncased", "DistilBERT", 268),
        CatalogueEntry("roberta-base", "FacebookAI/roberta-base", "RoBERTa", 499),
        CatalogueEntry(GPT_MODEL, "distilbert/distilgpt2", "DistilGPT-2", 353),
        CatalogueEntry("xlm-roberta-base", "FacebookAI/xlm-roberta-base", "XLM-RoBERTa", 1116, listed=False),
        CatalogueEntry(ROPE_MODEL, f"answerdotai/{ROPE_MODEL}", "ModernBERT", 599),
        CatalogueEntry(CHAT_MODEL, f"HuggingFaceTB/{CHAT_MODEL}", "SmolLM2, a Llama", 269),
        CatalogueEntry(CHAT_BASE_MODEL, f"HuggingFaceTB/{CHAT_BASE_MODEL}", "SmolLM2, base", 269, listed=False),
        CatalogueEntry(TRANSLATION_MODEL, f"google-t5/{TRANSLATION_MODEL}", "T5", 242),
        CatalogueEntry("flan-t5-small", "google/flan-t5-small", "Flan-T5", 308, listed=False),
        CatalogueEntry(CIRCUIT_MODEL, "openai-community/gpt2", "GPT-2", 548, listed=False),
        CatalogueEntry(SENTIMENT_MODEL, f"distilbert/{SENTIMENT_MODEL}", "Sentiment", 268, listed=False),
        CatalogueEntry(NER_MODEL, f"dslim/{NER_MODEL}", "Named entities", 433, listed=False),
        CatalogueEntry(QA_MODEL, f"distilbert/{QA_MODEL}", "Question answering", 261, listed=False),
        CatalogueEntry(
            EMBEDDING_MODEL, f"sentence-transformers/{EMBEDDING_MODEL}", "Similarity", 91, False, has_sbert_files=True
        ),
        CatalogueEntry(RERANKER_MODEL, f"cross-encoder/{RERANKER_MODEL}", "Reranking", 91, listed=False),
        CatalogueEntry(NLI_MODEL, f"cross-encoder/{NLI_MODEL}", "Zero-shot labels", 328, listed=False),
    )
}


def repo_id(name: str) -> str:
    """The hub's id for a name. Each model must have one id, or the cache would hold it twice."""
    name, marked, revision = from_url(name).partition("@")
    return (CATALOGUE[name].repo if name in CATALOGUE else name) + marked + revision


def short_name(name: str) -> str:
    name = from_url(name)
    return next((entry.name for entry in CATALOGUE.values() if entry.repo == name), name)
