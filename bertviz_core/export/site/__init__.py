"""The course as a folder for any static host.

`states` explores each lesson's views, `renderer` and `lessons` turn them into pages, and `folder` writes them.
`live` adds the page on which the visitor's browser runs the model.
"""
