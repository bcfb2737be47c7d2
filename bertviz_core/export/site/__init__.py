"""The course as a folder for any static host.

`states` explores the lessons' views by their `moves`, `renderer` and `lessons` turn each into a page, and `folder`
writes the files. `live` adds the page on which the visitor's browser runs the model.
"""
