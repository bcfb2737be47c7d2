"""Check yourself, for From BERT to chat."""

from bertviz_core.ui.checks import AnswerKey, Check

CHECKS = (
    Check(
        "After “Training”: a decoder trains on a text of 100 tokens. How many predictions does one pass make?",
        ("1", "About 15", "99"),
        AnswerKey(
            [2],
            (
                "It writes one token a pass. In training the text is there, so every position predicts at once.",
                "That is BERT, which predicts only the tokens that were chosen for masking.",
                "Every token but the last has a next one, and the causal mask keeps it out of sight.",
            ),
        ),
    ),
    Check(
        "After “Training”: why can a decoder keep its keys and values when a token is added, while BERT cannot?",
        ("It has fewer layers", "Its earlier tokens never see the new one", "It does not use attention"),
        AnswerKey(
            [1],
            (
                "Depth has nothing to do with it. Most decoders have more layers than BERT.",
                "So their vectors stay as they are. In BERT they attend to the new token, and all of them change.",
                "It uses the same attention as BERT, with the causal mask.",
            ),
        ),
    ),
    Check(
        "After “Instruction tuning”: what does a chat model have that its base model lacks?",
        ("Extra layers for conversation", "A database of answers", "Other values in the same weights"),
        AnswerKey(
            [2],
            (
                "The twins have the same layers and the same number of parameters.",
                "It looks nothing up. It still predicts one next token after another, and can be wrong.",
                "Further training on conversations moved them, so that a reply and its end become likely.",
            ),
        ),
    ),
)
