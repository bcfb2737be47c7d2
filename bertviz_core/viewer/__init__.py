"""Attention arrays and labels, to the canvas viewer and to files. The browser's half is in web/."""
