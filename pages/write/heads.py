"""Every head, in the viewer."""

from bertviz_core.analysis.tasks.generation import Generation, GenerationRequest
from bertviz_core.api import Model
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.selection import head_or_mean
from bertviz_core.ui.widgets.viewer import ViewerInput, read_choice, viewer, viewer_files
from pages.write.controls import GENERATION_SETTINGS, MODEL_SETTINGS
from pages.write.step_attention import clearest_head
from pages.write.steps import current_step


def show_heads(view: View, model: Model, request: GenerationRequest, generation: Generation) -> None:
    """It opens on the row of the step that the user stopped on."""
    settings, maps, clearest = view.settings, generation.trace.maps(), clearest_head(generation)
    layers, heads = maps.attention.shape[:2]  # a decoder's, which need not be its encoder's
    layer = settings.number("layer", clearest[0], 1, layers)
    head = head_or_mean(settings, clearest[1], heads)
    step, first_row = current_step(view, generation), 0 if maps.is_cross_attention else len(generation.prompt) - 1
    pinned = None if step is None else first_row + step - 1
    choice = read_choice(view, maps, layer, head, pinned)

    note = {
        "text": "In the later layers, this head singles out the most tokens.",
        "layer": clearest[0],
        "head": clearest[1],
    }
    subject = ViewerInput(model, request, generation.trace, MODEL_SETTINGS, GENERATION_SETTINGS)
    viewer(view, subject, maps, choice, pinned is not None, note=note)
    viewer_files(view, maps, choice, request.text)
    view.explain(view.prose["Under cross-attention" if maps.is_cross_attention else "Under attention"])
