"""Put a computed sentence on the page."""

from bertviz_core.ui.safe import say
from bertviz_core.wording import Reading


def read_out(reading: Reading) -> None:
    say(reading.template, **reading.values)
