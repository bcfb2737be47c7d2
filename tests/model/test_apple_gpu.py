"""What Apple's GPU cannot do, tried on a stand-in: it has no float64, and one thread at a time may use it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.utils._pytree import tree_leaves

import bertviz_core as bv
from bertviz_core.analysis.interventions import ablation
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.model import device
from pages.fill_mask.cloze import Cloze, probs_by_position
from pages.next_sentence.joint_loss import joint_loss
from pages.next_sentence.prediction import predict_nsp
from tests import oracle

TEXT = "the owls hunt [MASK] ."


class OnAppleGpu(torch.Tensor):
    """Whatever is computed from one is one too, until it is brought back to the CPU."""

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        result = super().__torch_function__(function, types, args, kwargs)
        if function is torch.Tensor.cpu or (function is torch.Tensor.to and args[1:2] == ("cpu",)):
            return result.as_subclass(torch.Tensor)
        with torch._C.DisableTorchFunctionSubclass():
            if any(isinstance(leaf, cls) and leaf.dtype == torch.float64 for leaf in tree_leaves(result)):
                raise TypeError("MPS has no float64")
        return result


def on_stand_in(folder, kind):
    oracle.save_random_bert(folder, kind)
    model = bv.load(folder, "cpu")
    model.network.embeddings.register_forward_hook(lambda module, given, vectors: vectors.as_subclass(OnAppleGpu))
    return model


def test_the_stand_in_refuses_float64(tmp_path):
    model = on_stand_in(tmp_path, "BertModel")
    hidden = model.run([model.tokenizer.encode(TEXT)])
    assert hidden.cpu().double().dtype == torch.float64
    with pytest.raises(TypeError, match="no float64"):
        hidden.double()


@pytest.mark.parametrize(
    "kind", ["BertForPreTraining", *(f"BertFor{task}Classification" for task in ("Sequence", "Token"))]
)
def test_no_analysis_asks_the_device_for_float64(tmp_path, kind):
    model = on_stand_in(tmp_path, kind)
    question = model.question(TEXT)
    results = [
        ablation.pruning_curves(model, question, model.head_importance(question)),
        model.switch_off(question, [(0, 0)]),
        model.word_importance(question),
        model.profile([TEXT]).table(),
        model.compare(TEXT, "the crow").heads(),
    ]
    if "PreTraining" in kind:
        results += [model.fill_mask(TEXT), probs_by_position(model, Cloze(TEXT, ""))]
        assert joint_loss(model, "owls hunt", "the crow", True, 0).total > 0
        assert predict_nsp(model, "owls", "crow").probability == model.next_sentence("owls", "crow")
    else:
        results.append(model.classify(TEXT) if "Sequence" in kind else model.entities(TEXT))
    assert all(map(len, results))


def test_threads_take_turns(tiny, monkeypatch):
    real, inside, most = LoadedModel.collate, set(), []

    def run(*args):
        inside.add(threading.get_ident())
        threading.Event().wait(0.02)
        most.append(len(inside))
        inside.remove(threading.get_ident())
        return real(*args)

    monkeypatch.setattr(LoadedModel, "collate", run)
    monkeypatch.setattr("bertviz_core.api.model.device_lock", lambda _: device.device_lock(torch.device("mps")))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda call: call(TEXT), [tiny.trace, tiny.fill_mask] * 4))
    assert most == [1] * 8
