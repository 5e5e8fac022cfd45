"""Reading and writing users' tables.

`reading` opens a file, through `archives`, and gives a `chunk` at a time. `delimited` and `sheets`
find the `header`, then read the `rows` and drop `totals`. `json_files` uses `json_shapes`, as
requests do, and that uses `records`. `arff_files` reads ARFF, and `frames` a table in memory.
`notation_detection` then notes how the file writes numbers and dates.

`results` makes predictions a table, and `writing` writes it.
"""
