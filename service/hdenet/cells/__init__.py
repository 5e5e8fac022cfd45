"""What one cell says, before any column has a say.

`numbers` (with `units` and `durations`), `categories`, `dates` (with `zones`) and `words` each read
one way of writing, by a source's `notation`. `arrays` holds a column's cells and reads many at
once, and `unicode` normalises text.
"""
