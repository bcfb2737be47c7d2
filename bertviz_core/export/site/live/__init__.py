"""live.html: a model that runs in the visitor's browser."""

from bertviz_core.export.site.live.build import check_live, live_files

__all__ = ["check_live", "live_files"]
