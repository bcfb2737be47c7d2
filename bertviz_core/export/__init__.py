"""Views drawn without a server.

One view: `offline_view.build_view` computes it, `renderer.view_html` turns it into HTML, and an `AssetBundle` collects
the data, scripts and styles of any number of views for one file. `handout` does that for each step of a deck,
and `cell` for the one view that `notebook.show` is asked for.
"""
