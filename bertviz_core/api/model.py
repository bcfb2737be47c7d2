"""The `Model` that `load` returns: the short way to everything in `analysis`.

A method imports its analysis when it is first called, so that `load` and `trace` do not wait for pandas.
"""

from __future__ import annotations

import inspect
import os
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import torch

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.trace import Trace, trace
from bertviz_core.api.provenance import record_arguments
from bertviz_core.errors import ExplorerError
from bertviz_core.model.device import device_lock
from bertviz_core.model.tap import Tap, no_tap
from bertviz_core.text.encoded import unknown_notice

if TYPE_CHECKING:
    import pandas as pd

    from bertviz_core.analysis.compare import Comparison
    from bertviz_core.analysis.contexts import Contexts
    from bertviz_core.analysis.evaluation.evaluate import Evaluation
    from bertviz_core.analysis.evaluation.span_tasks import SpanEvaluation
    from bertviz_core.analysis.heads.profile import HeadProfile
    from bertviz_core.analysis.interventions.input_attribution import Attribution
    from bertviz_core.analysis.question import Question
    from bertviz_core.analysis.tasks.generation import Generation
    from bertviz_core.analysis.tasks.relevance import Relevance
    from bertviz_core.analysis.tasks.similarity import Similarity
    from bertviz_core.analysis.tasks.zero_shot import ZeroShotRequest
    from bertviz_core.text.files.passages import Passage

T = TypeVar("T")


def _with_device_lock(cls: type[T]) -> type[T]:
    """Make each public method hold the lock of a device that only one thread may use at a time."""

    def locked(method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def wrapper(self: LoadedModel, *args: Any, **options: Any) -> Any:
            with device_lock(self.device):
                return method(self, *args, **options)

        return wrapper

    for name, method in list(vars(cls).items()):
        if inspect.isfunction(method) and not name.startswith("_"):
            setattr(cls, name, locked(method))
    return cls


@_with_device_lock
class Model(LoadedModel):
    """A loaded checkpoint. It is never changed, so any number of threads may share it."""

    def trace(self, text: str, pair: str | None = None, truncate: bool = False, *, tap: Tap = no_tap) -> Trace:
        """Every head's attention and every layer's hidden states. Text that is too long raises, unless `truncate`."""
        return trace(self, self.tokenizer.encode(text, pair, truncate), tap)

    def fill_mask(self, text: str, pair: str | None = None, top_k: int = 5, truncate: bool = False) -> pd.DataFrame:
        """The likeliest tokens for each mask: position, rank (from 1), token, probability.

        GPT-2 reads only the text before a mask, with its own top predictions in place of any earlier masks.
        """
        from bertviz_core.analysis.tasks.fill_mask import fill_mask
        from bertviz_core.text.mask_tokens import encode_with_masks

        return fill_mask(self, encode_with_masks(self.mask_tokenizer, text, pair, truncate), top_k)

    def generate(
        self,
        text: str,
        max_new_tokens: int = 20,
        temperature: float = 0,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int = 0,
        *,
        chat: bool = False,
    ) -> Generation:
        """Continue the text, or in an encoder-decoder answer it. See `.text`, `.ids`, `.trace` and `.table()`.

        The text is read as typed, unless `chat` wraps it in the model's template.
        """
        from bertviz_core.analysis.tasks.generation import GenerationRequest, generate
        from bertviz_core.model.sampling import SamplingParams

        request = GenerationRequest(text, max_new_tokens, SamplingParams(temperature, top_k, top_p, seed), chat)
        generation = record_arguments(generate(self, request), self, request)
        for note in generation.notes:
            warnings.warn(f"{self.name}: {note}", stacklevel=3)
        return generation

    def attribute(
        self,
        text: str,
        output: str | Sequence[int] | None = None,
        by: str = "sentence",
        chat: bool = False,
        *,
        max_new_tokens: int = 20,
        within: tuple[int, int] | None = None,
    ) -> Attribution:
        """How far the output's log-probability falls without each "sentence" or "word". See `.table()` and `.effects`.

        With no `output`, the model writes one greedily. `within` limits the spans to those characters of the text.
        """
        from bertviz_core.analysis.interventions.input_attribution import AttributionRequest, attribute
        from bertviz_core.analysis.tasks.generation import validate_ids

        given = output if output is None or isinstance(output, str) else validate_ids(self, output)
        return attribute(self, AttributionRequest(text, given, by, chat, max_new_tokens, within))

    def next_sentence(self, first: str, second: str, truncate: bool = False) -> float:
        """P(IsNext): how sure the model is that `second` follows `first`."""
        from bertviz_core.analysis.tasks.next_sentence import next_sentence_probability

        return next_sentence_probability(self, first, second, truncate)

    def question(
        self,
        text: str,
        pair: str | None = None,
        *,
        task: str | None = None,
        token: int | None = None,
        target: str | int | Sequence[int] | None = None,
        truncate: bool = False,
        written: Sequence[int] | None = None,
        chat: bool = False,
    ) -> Question:
        """One prediction to explain. By default: the model's own task, the first mask, and its top answer.

        With `written`, the ids that the model has written for the text so far, it is about the output's next token.
        """
        from bertviz_core.analysis.question import Written, make_target, target_note

        in_output = written is not None or chat
        if in_output and token is not None:
            raise ExplorerError("`token` is a place in the text, and `written` one in the output. Give only one.")
        place = Written(tuple(written or ()), chat) if in_output else token
        question = make_target(self, text, pair, task, place, target, truncate)
        if note := target_note(self, question, target):
            warnings.warn(note, stacklevel=2)
        return question

    def head_importance(
        self, text: str | Question, pair: str | None = None, *, measure: str | None = None, truncate: bool = False
    ) -> torch.Tensor:
        """Head ablation, (layers, heads): how far the answer falls when each head's output is zeroed.

        The answer is the top word for the first mask, or that of a `question`.
        `measure` is "probability", the default, or "log-odds". For a regression it is "score".
        """
        from bertviz_core.analysis.interventions.ablation import ablate_each_head
        from bertviz_core.analysis.question import output_kind

        question = self._as_question(text, pair, truncate)
        measure = output_kind(self, question).resolve_measure(measure)  # a wrong one is refused before the long work
        return ablate_each_head(self, question).importance(measure)

    def switch_off(
        self, text: str | Question, heads: Collection[tuple[int, int]], *, truncate: bool = False
    ) -> pd.DataFrame:
        """The top answers, intact and with these (layer, head) indices zeroed: answer, intact, ablated."""
        from bertviz_core.analysis.interventions.ablation import ablate_heads

        return ablate_heads(self, self._as_question(text, None, truncate), heads)

    def word_importance(
        self, text: str | Question, measure: str | None = None, blank: str | None = None, *, truncate: bool = False
    ) -> pd.DataFrame:
        """A row per word: attention, rollout, norm_weighted, occlusion, integrated_gradients.

        It warns if the integrated gradients could not be brought within 1% of the change that they should sum to.
        A bridged model gets occlusion alone.
        """
        from bertviz_core.analysis.interventions.token_occlusion import token_occlusion
        from bertviz_core.analysis.interventions.word_attribution import word_importance

        question = self._as_question(text, None, truncate)
        if not self.is_native:
            return token_occlusion(self, question, measure, blank)
        table, path = word_importance(self, question, measure, blank)
        if not path.converged:
            warnings.warn(
                f"{path.steps} steps could not follow the path closely, so trust the integrated gradients less. "
                f"They sum to {path.total:.4g}, for a change of {path.end - path.start:.4g}.",
                stacklevel=3,
            )
        return table

    def flow(self, text: str | Question, pair: str | None = None, *, truncate: bool = False) -> pd.DataFrame:
        """The links that carry the answer, strongest first: layer (from 1), source, target (positions), effect."""
        from bertviz_core.analysis.interventions.link_attribution import attribute_links

        return attribute_links(self, self._as_question(text, pair, truncate)).table(self.config.causal)

    def cut(
        self, text: str | Question, links: Iterable[tuple[int, int, int]], *, truncate: bool = False
    ) -> pd.DataFrame:
        """The top answers, intact and with these (layer, source, target) links closed: answer, intact, ablated."""
        from bertviz_core.analysis.interventions.link_attribution import ablate_links

        return ablate_links(self, self._as_question(text, None, truncate), links)

    def neuron_importance(
        self, text: str | Question, pair: str | None = None, *, truncate: bool = False
    ) -> pd.DataFrame:
        """Every feed-forward neuron, the answer's strongest support first: layer (from 1), neuron, effect.

        The effect is the gradient of the answer's log-odds with respect to a gate on the neuron.
        """
        from bertviz_core.analysis.neurons.gates import attribute_neurons
        from bertviz_core.analysis.question import available_tasks

        if isinstance(text, str) and "answer" not in available_tasks(self):  # one pass finds the answer and explains it
            return attribute_neurons(self, self.question(text, pair, target=0, truncate=truncate), True).table()
        return attribute_neurons(self, self._as_question(text, pair, truncate)).table()

    def switch_off_neurons(
        self, text: str | Question, neurons: Iterable[tuple[int, int]], *, truncate: bool = False
    ) -> pd.DataFrame:
        """The top answers, intact and with these (layer, neuron) zeroed: answer, intact, ablated. Layers are from 1."""
        from bertviz_core.analysis.neurons.gates import ablate_neurons

        return ablate_neurons(self, self._as_question(text, None, truncate), neurons)

    def top_activations(
        self,
        layer: int,
        neuron: int,
        texts: str | os.PathLike[str] | Iterable[str | Path | Passage],
        top_k: int = 10,
        *,
        lowest: bool = False,
    ) -> pd.DataFrame:
        """The texts on which a neuron is highest, each with that token: text, token, activation. Layers are from 1.

        `texts` is as for `profile`, but each sentence is read by itself. Special tokens are left out.
        `lowest` gives the other end, which in a gated MLP says as much.
        """
        from bertviz_core.analysis.neurons.activations import tally_notes, top_activations
        from bertviz_core.text.files.passages import as_passages

        sentences = (text for passage in as_passages(texts) for text in passage if text)
        table, tally = top_activations(self, (layer, neuron), sentences, top_k, lowest)
        for note in tally_notes(tally):
            warnings.warn(f"{self.name}: {note}", stacklevel=3)
        return table

    def patch(self, clean: str, corrupt: str, answer: str, rival: str, by: str = "head") -> torch.Tensor:
        """Activation patching: the share of the logit difference, `answer` minus `rival`, that each one restores.

        By "head" it is (layers, heads), and by "residual" (layers, tokens).
        """
        from bertviz_core.analysis.interventions.activation_patching import patch

        return patch(self, clean, corrupt, answer, rival, by)

    def induction_scores(self, seed: int = 0) -> torch.Tensor:
        """(layers, heads): in random tokens said twice, the weight on the token that came next the first time."""
        from bertviz_core.analysis.induction import induction_scores

        return induction_scores(self, seed)

    def _as_question(self, text: str | Question, pair: str | None, truncate: bool) -> Question:
        from bertviz_core.analysis.question import Question

        return text if isinstance(text, Question) else self.question(text, pair, truncate=truncate)

    def profile(self, texts: str | os.PathLike[str] | Iterable[str | Path | Passage]) -> HeadProfile:
        """Each head's statistics over a text, a file's `Path`, or a stream of sentences and pairs. See `.table()`."""
        from bertviz_core.analysis.heads.profile import profile_heads
        from bertviz_core.text.files.passages import as_passages

        return profile_heads(self, as_passages(texts))

    def contexts(
        self, word: str, texts: str | os.PathLike[str] | Iterable[str | Path | Passage], *, limit: int | None = None
    ) -> Contexts:
        """A word's contextual embeddings: `.texts` has one for each use, and `.vectors` is (layers + 1, uses, width).

        A use is the whole word, in any case. `texts` is as for `profile`, but each sentence is read by itself.
        With `limit`, it stops after that many uses.
        """
        from bertviz_core.analysis.contexts import word_contexts
        from bertviz_core.text.files.passages import as_passages

        return word_contexts(self, word, (text for passage in as_passages(texts) for text in passage), limit)

    def syntax_heads(self, path: str | os.PathLike[str]) -> pd.DataFrame:
        """A row per relation and head of a CoNLL-U file: relation, layer, head, accuracy, baseline."""
        from bertviz_core.analysis.heads.syntax import score_syntax
        from bertviz_core.text.files.decoding import read_files
        from bertviz_core.text.files.treebank import read_treebank

        return score_syntax(self, read_treebank(read_files(path)).sentences).table()

    def compare(self, text: str, other: str | Model, *, pair: str | None = None, truncate: bool = False) -> Comparison:
        """This text against another, or against itself in another model. See `.heads()`, `.links()` and `.path()`."""
        from bertviz_core.analysis.compare import compare

        second, other_text = (other, text) if isinstance(other, Model) else (self, other)
        a, b = self.tokenizer.encode(text, pair, truncate), second.tokenizer.encode(other_text, pair, truncate)
        return record_arguments(compare(self, a, second, b), self, a, second, b)

    def classify(self, text: str, pair: str | None = None, truncate: bool = False) -> pd.DataFrame:
        """A sentence classifier's labels, highest first: label, logit, probability.

        A multi-label model has a sigmoid for each label. A regression's score is `logit`, and its probability NaN.
        """
        from bertviz_core.analysis.tasks.classification import label_table

        return label_table(self, self.tokenizer.encode(text, pair, truncate))

    def zero_shot(
        self,
        text: str,
        labels: str | Sequence[str],
        hypothesis_template: str = "This example is {}.",
        multi_label: bool = False,
    ) -> pd.DataFrame:
        """Any labels, judged by an NLI model as in transformers' pipeline: label, hypothesis, probability."""
        from bertviz_core.analysis.tasks.zero_shot import zero_shot

        return self._judge_labels(zero_shot, text, labels, hypothesis_template, multi_label)

    def zero_shot_words(
        self,
        text: str,
        labels: str | Sequence[str],
        hypothesis_template: str = "This example is {}.",
        multi_label: bool = False,
    ) -> pd.DataFrame:
        """How far each label's log-odds fall without each word of the text: position, word, label, fall."""
        from bertviz_core.analysis.tasks.zero_shot import zero_shot_words

        return self._judge_labels(zero_shot_words, text, labels, hypothesis_template, multi_label)

    def evaluate(
        self,
        path: str | os.PathLike[str] | Sequence[os.PathLike[str]] | Sequence[str] | pd.DataFrame,
        *,
        text: str | int | None = None,
        pair: str | int | None = None,
        label: str | int | Sequence[str | int] | None = None,
        labels: Mapping[Any, str | int | None] | None = None,
        first_label: int | None = None,
        header: bool | None = None,
    ) -> Evaluation | SpanEvaluation:
        """A classifier's answer to each row of a file, table or list. See `.rows`, `.accuracy` and `.shortcuts()`.

        A tagger's result has `.precision`, `.recall` and `.f1`, and a QA model's `.exact_match` and `.f1`.
        `text`, `pair` and `label` name columns. `labels` says which of the model's labels each of the file's means.
        """
        from bertviz_core.analysis.evaluation.evaluate import evaluate_file

        return evaluate_file(self, path, text, pair, label, labels, first_label, header)

    def _judge_labels(
        self,
        judge: Callable[[LoadedModel, ZeroShotRequest], tuple[pd.DataFrame, str]],
        text: str,
        labels: str | Sequence[str],
        template: str,
        multi_label: bool,
    ) -> pd.DataFrame:
        from bertviz_core.analysis.tasks.zero_shot import ZeroShotRequest, parse_labels

        table, note = judge(self, ZeroShotRequest(text, parse_labels(labels), template, multi_label))
        if note:
            warnings.warn(note, stacklevel=4)
        return table

    def influence(
        self,
        text: str | Sequence[str],
        label: Any,
        train: str | os.PathLike[str] | Sequence[os.PathLike[str]] | pd.DataFrame | Evaluation,
        *,
        pair: str | Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """An estimate of how far each training row pushes the texts away from `label`: text, label, influence, row.

        The row that pushes most comes first. A list of texts takes one right label, or a list of them. If the training
        file needs options, pass what `evaluate` makes of it. The next call with the same rows is quicker.
        """
        from bertviz_core.analysis.evaluation.influence import influence_on

        return influence_on(self, text, label, train, pair)

    def entities(self, text: str, pair: str | None = None) -> pd.DataFrame:
        """A token classifier's entities: text, label, probability, first_token, last_token.

        A long text is read whole, in overlapping windows.
        """
        from bertviz_core.analysis.tasks import token_heads
        from bertviz_core.analysis.tasks.windows import encode_whole

        return token_heads.entities(token_heads.token_scores(self, encode_whole(self.tokenizer, text, pair)))

    def answer(self, question: str, passage: str, top_k: int = 5, truncate: bool = False) -> pd.DataFrame:
        """The likeliest spans of the passage: text, probability, first_token, last_token.

        A long passage is read whole, in overlapping windows. `truncate` cuts only a question that would fill them.
        """
        from bertviz_core.analysis.tasks import token_heads
        from bertviz_core.analysis.tasks.windows import encode_question_and_passage

        encoded = encode_question_and_passage(self.tokenizer, question, passage, truncate)
        return token_heads.answer_spans(token_heads.answer_scores(self, encoded), top_k)

    def similarity(self, a: str, b: str) -> Similarity:
        """`.score` is the cosine, by the folder's own pooling. `.pairs`, (tokens of a, tokens of b), sums to it.

        So do each text's totals in `.words`.
        """
        from bertviz_core.analysis.tasks.similarity import similarity

        result = record_arguments(similarity(self, a, b), self, a, b)
        for note in result.notes:
            warnings.warn(f"{self.name}: {note}", stacklevel=3)
        return result

    def relevance(self, query: str, passage: str) -> Relevance:
        """A cross-encoder's `.score`, and in `.words` how far its `.logit` falls without each word."""
        from bertviz_core.analysis.tasks.relevance import relevance

        result = relevance(self, query, passage)
        for note in filter(None, [result.encoded.truncation_notice, unknown_notice([result.encoded])]):
            warnings.warn(note, stacklevel=3)
        return result

    def mask(
        self,
        text: str,
        rate: float = 0.15,
        split: tuple[float, float, float] = (0.8, 0.1, 0.1),
        whole_word: bool = False,
        seed: int = 0,
        *,
        pair: str | None = None,
        truncate: bool = False,
    ) -> pd.DataFrame:
        """One draw of BERT's masking, a row per token: token, shown, fate. `split` is (masked, random, kept)."""
        from bertviz_core.analysis.tasks.masking import mask_table
        from bertviz_core.text.masking import MaskingConfig

        return mask_table(
            self, self.tokenizer.encode(text, pair, truncate), MaskingConfig(rate, split, whole_word), seed
        )
