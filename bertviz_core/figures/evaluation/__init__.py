"""An evaluation as HTML, which the page and the offline report both show."""
