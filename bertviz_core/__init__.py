"""BERT Explorer: see how Transformers and BERT work.

>>> import bertviz_core as bv
>>> bv.load("bert-tiny").trace("Owls hunt at night.").attention.shape
torch.Size([2, 2, 7, 7])
"""

import gc

_collecting = gc.isenabled()
gc.disable()  # importing torch makes very many objects and no garbage; looking for some takes a quarter of the time
try:
    from bertviz_core.analysis.trace import Trace
    from bertviz_core.api import Model, load
    from bertviz_core.errors import ExplorerError
    from bertviz_core.model.positions import sinusoidal_positions
    from bertviz_core.viewer.notebook import view
finally:
    if not gc.get_freeze_count():  # count them as old, or the next two collections would walk through them all
        gc.freeze()
        gc.unfreeze()
    if _collecting:
        gc.enable()

__all__ = ["ExplorerError", "Model", "Trace", "load", "sinusoidal_positions", "view"]
