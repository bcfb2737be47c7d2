"""A tiny random model of any class of transformers, saved with a small tokenizer of the kind that its family has."""

import io
import json
from functools import cache

import sentencepiece
import tokenizers
import torch
import transformers

from tests import oracle

CORPUS = [
    "The crow flew to the jug because it was thirsty. The jug was full.",
    "Owls hunt at night, and the owls sleep by day! Is it so? 0123456789",
    "She poured the tea into a cup and drank it; (Zoë's) quick brown fox jumps over the lazy dog: x-v.",
    "A B C D E F G H I J K L M N O P Q R S T U V W X Y Z",
]
SHAPE = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 40}
TWO_STACKS = {"d_model": 24} | {
    f"{stack}_{key}": value
    for stack in ("encoder", "decoder")
    for key, value in {"layers": 2, "attention_heads": 4, "ffn_dim": 40}.items()
}
OTHER_NAMES = {  # used where a config has such a field
    **{"num_key_value_heads": 2, "head_dim": 8, "embedding_size": 16, "max_position_embeddings": 130},
    **{"d_kv": 8, "d_ff": 40, "num_decoder_layers": 3, "hidden_dim": 40, "ffn_dim": 40, "word_embed_proj_dim": 24},
    **{"local_attention": 8, "global_attn_every_n_layers": 2, "pooler_hidden_size": 24, "rotary_dim": 4},
    **{"moe_intermediate_size": 16, "num_experts": 4, "num_local_experts": 4, "num_experts_per_tok": 2},
    **TWO_STACKS,
}


@cache
def _sentence_piece(kind="unigram", size=110, **options):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS * 5),
        model_writer=model,
        model_type=kind,
        vocab_size=size,
        hard_vocab_limit=False,
        character_coverage=1,
        minloglevel=2,
        **options,
    )
    return model.getvalue()


def _from_sentence_piece(folder, name, file, **options):
    (folder / file).write_bytes(_sentence_piece(**options))
    return getattr(transformers, name).from_pretrained(folder)


def _marian(folder):
    for file in ("source.spm", "target.spm"):
        (folder / file).write_bytes(_sentence_piece())
    pieces = sentencepiece.SentencePieceProcessor(model_proto=_sentence_piece())
    tokens = ["</s>", "<unk>", *(pieces.id_to_piece(index) for index in range(3, len(pieces))), "<pad>"]
    (folder / "vocab.json").write_text(json.dumps({token: index for index, token in enumerate(tokens)}))
    return transformers.MarianTokenizer.from_pretrained(folder)


def _byte_pairs(folder, name, special):
    pairs = tokenizers.ByteLevelBPETokenizer()
    pairs.train_from_iterator(CORPUS, 330, 1, False, special)
    if name:
        pairs.save_model(str(folder))
        return getattr(transformers, name).from_pretrained(folder)
    pipeline = tokenizers.Tokenizer.from_str(pairs.to_str())
    frame = [("[CLS]", 0), ("[SEP]", 1)]
    pipeline.post_processor = tokenizers.processors.TemplateProcessing(
        "[CLS] $A [SEP]", "[CLS] $A [SEP] $B [SEP]", frame
    )
    roles = {f"{token[1:-1].lower()}_token": token for token in special}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=pipeline, **roles)


def _word_pieces(folder):
    (folder / "vocab.txt").write_text("\n".join(oracle.VOCABULARY), encoding="utf-8")
    return transformers.BertTokenizer.from_pretrained(folder)


def save_tokenizer(folder, model_class):
    """Its source files, such as spiece.model, stay beside what transformers saves."""
    kind, name = model_class.config_class.model_type, model_class.__name__
    if kind == "marian":
        tokenizer = _marian(folder)
    elif kind in ("xlm-roberta", "camembert"):
        tokenizer = _from_sentence_piece(
            folder, f"{model_class.config_class.__name__[:-6]}Tokenizer", "sentencepiece.bpe.model"
        )
    elif kind.endswith("t5"):
        tokenizer = _from_sentence_piece(folder, "T5Tokenizer", "spiece.model", pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    elif kind in ("llama", "mistral"):
        tokenizer = _from_sentence_piece(
            folder, "LlamaTokenizer", "tokenizer.model", kind="bpe", size=400, byte_fallback=True
        )
        tokenizer.add_bos_token = True
    elif kind.startswith("qwen"):
        tokenizer = _byte_pairs(folder, "Qwen2Tokenizer", ["<|endoftext|>"])
    elif kind == "modernbert":
        tokenizer = _byte_pairs(folder, "", ["[CLS]", "[SEP]", "[PAD]", "[MASK]", "[UNK]"])
    elif "ConditionalGeneration" in name or kind in ("bart", "mpnet", "longformer", "roberta"):
        tokenizer = _byte_pairs(folder, "RobertaTokenizer", ["<s>", "<pad>", "</s>", "<unk>", "<mask>"])
    elif "CausalLM" in name or "LMHead" in name or kind == "gpt2":
        tokenizer = _byte_pairs(folder, "GPT2Tokenizer", ["<|endoftext|>"])
    else:
        tokenizer = _word_pieces(folder)
    tokenizer.save_pretrained(folder)
    return tokenizer


def save_tiny(folder, name, seed=0, **settings):
    """Returns transformers' own model, with eager attention. `settings` go to its config."""
    folder.mkdir(exist_ok=True, parents=True)
    model_class = getattr(transformers, name)
    tokenizer, usual = save_tokenizer(folder, model_class), model_class.config_class()
    fields = {key: value for key, value in OTHER_NAMES.items() if key in vars(usual)}
    fields |= {f"{role}_token_id": getattr(tokenizer, f"{role}_token_id") for role in ("pad", "bos", "eos")}
    if usual.is_encoder_decoder:
        fields["decoder_start_token_id"] = tokenizer.pad_token_id
    if "decoder_vocab_size" in vars(usual):
        fields["decoder_vocab_size"] = len(tokenizer) + 3
    config = model_class.config_class(**SHAPE | fields | {"vocab_size": len(tokenizer) + 3} | settings)
    model, generator = model_class(config), torch.Generator().manual_seed(seed)
    for key, parameter in model.named_parameters():
        if parameter.requires_grad:  # fixed waves are not saved
            parameter.data.normal_("norm" in key.lower() and key.endswith("weight"), 0.3, generator=generator)
    model.save_pretrained(folder)
    return model_class.from_pretrained(folder, attn_implementation="eager").eval()
