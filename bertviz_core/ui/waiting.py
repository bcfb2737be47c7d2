"""What a page says while it waits for the queue."""

from bertviz_core.server.queue_job import JobStatus
from bertviz_core.wording import counted

ESTIMATE_FROM_SECONDS = 60  # a wait that will be longer in all gets an estimate


def waiting_text(description: str, status: JobStatus, waited: float) -> str:
    place, done, total, seconds_left = status
    state = f": you are number {place} in the queue" if place else f": {done:,} of {total:,}" if total else ""
    if not seconds_left or waited + seconds_left <= ESTIMATE_FROM_SECONDS:
        return description + (state or "…")
    minutes = round(seconds_left / 60)
    estimate = f"About {counted(minutes, 'minute')}" if minutes else "Under a minute"
    return f"{description}{state}. {estimate} left."
