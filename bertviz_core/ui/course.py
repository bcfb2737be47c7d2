"""The course as data: its lessons in order, and their views. Nothing here imports torch.

The sidebar, the lessons' numbers, each view switch, Next and "Go deeper" all follow from `LESSONS`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Lesson:
    title: str
    path: str
    minutes: int  # an estimate, for its core views and Check yourself
    core: Mapping[str, str]  # the views that Next leads through, in order: each one's name in a link, and its label
    deeper: Mapping[str, str] = field(default_factory=dict)  # those under "Go deeper"
    setting: str = "view"  # the setting that names a view
    bare_view: str = ""  # what a link without that setting shows, if it is not the first core view
    opens_with: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by view: more settings for its link
    exercise: str = ""  # the name of the exercise on /build in which one writes what it shows
    app_only: tuple[str, ...] = ()  # views that are of no use without a server, which the static site leaves out

    @property
    def number(self) -> int:
        return list(LESSONS).index(self.path) + 1

    @property
    def views(self) -> dict[str, str]:
        return {**self.core, **self.deeper}

    @property
    def default_view(self) -> str:
        return self.bare_view or next(iter(self.core))

    def query(self, name: str) -> dict[str, str]:
        """The settings of the link to one view. A page with a single view has no setting for it."""
        return {self.setting: name, **self.opens_with.get(name, {})} if len(self.views) > 1 else {}

    @property
    def start_query(self) -> dict[str, str]:
        """The settings with which the sidebar and Next open the lesson."""
        return self.query(next(iter(self.core))) if self.bare_view else {}

    def neighbour(self, query: Mapping[str, str], step: int = 1) -> str | None:
        """The core view after that of a link, or with −1 the one before. None if that is in another lesson."""
        names, current = list(self.core), query.get(self.setting, self.default_view)
        if current not in names:
            return names[-1] if step < 0 else None
        at = names.index(current) + step
        return names[at] if 0 <= at < len(names) else None


LESSONS = {
    lesson.path: lesson
    for lesson in (
        Lesson("The whole model", "model", 6, {"story": "From words to an answer", "architecture": "The architecture"}),
        Lesson(
            "Tokens",
            "tokens",
            6,
            {"pieces": "Text to ids", "vectors": "Embeddings"},
            {"cuts": "Why subwords?", "neighbours": "Neighbours", "vocabulary": "Train a vocabulary"},
            exercise="Embeddings",
        ),
        Lesson(
            "Inside a layer",
            "layer",
            13,
            {"hand": "By hand", "layer": "The real model", "masks": "Attention masks"},
            {"models": "Architectures"},
            bare_view="layer",
            opens_with={"layer": {"step": "qkv"}},
            exercise="attention",
        ),
        Lesson("Attention", "", 5, {"heads": "Every head"}, exercise="MultiHeadAttention"),
        Lesson(
            "Positions",
            "positions",
            6,
            {"shuffle": "Shuffle", "table": "The table"},
            {"clocks": "Why sinusoids", "waves": "Waves", "similarity": "Similarity", "rotation": "Rotation"},
            exercise="sinusoidal_positions",
        ),
        Lesson(
            "Words in context",
            "context",
            5,
            {"senses": "One word, layer by layer"},
            {"own": "Your own text"},
            app_only=("own",),
        ),
        Lesson(
            "Neurons",
            "neurons",
            6,
            {"answer": "Behind an answer"},
            {"layers": "Whole layers off", "any": "Any neuron, any corpus"},
        ),
        Lesson(
            "Fill the mask",
            "fill-mask",
            6,
            {"guesses": "Top predictions", "sides": "Bidirectional or left only"},
            {"gpt": "Beside GPT-2", "layers": "Logit lens"},
            exercise="PretrainingHeads",
        ),
        Lesson(
            "Masking",
            "masking",
            6,
            {"draw": "One draw", "fates": "Why not always [MASK]?"},
            {"training": "Gradient steps", "tally": "A thousand draws", "epochs": "Epochs", "strategies": "Strategies"},
            bare_view="training",
            exercise="mask_tokens",
        ),
        Lesson(
            "Next sentence",
            "next-sentence",
            5,
            {"answer": "The answer", "map": "Every pair"},
            {"pairs": "Training set", "loss": "Joint loss", "attention": "Attention across"},
            exercise="pretraining_loss",
        ),
        Lesson(
            "Copy task",
            "copy-task",
            5,
            {"watch": "Watch it learn"},
            {"designs": "Beside BERT and GPT", "train": "Train your own"},
            exercise="EncoderDecoder",
            setting="part",
            app_only=("train",),
        ),
        Lesson(
            "Pre-train",
            "pretrain",
            6,
            {"watch": "Watch it learn"},
            {"example": "One example: MLM and NSP", "split": "Why 80/10/10", "train": "Train your own"},
            exercise="Bert",
            setting="part",
            app_only=("train",),
        ),
        Lesson(
            "Fine-tune",
            "finetune",
            6,
            {"watch": "Watch it learn"},
            {"kept": "What is kept, what is new", "train": "Train your own"},
            exercise="train_step",
            setting="part",
            app_only=("train",),
        ),
        Lesson(
            "From BERT to chat",
            "write",
            9,
            {"steps": "Writing", "training": "Training", "chat": "Instruction tuning", "sizes": "Sizes"},
            {"causes": "Input attribution", "cache": "KV cache", "heads": "Every head"},
        ),
    )
}
