"""Learning the n-grams of text columns.

`learning.learn_text` builds each column's `vocabulary`, gives its n-grams coordinates by `ridge`
regression (alone, and beside the `other_columns`) and by SVD, and hands the network what each
fold's members may see of them.
"""
