"""Teaching one small network what several strong models have learned.

`distillation.teach` fits `trees` and a user's `estimator` beside the ensemble. These are the
`teachers`, and the validation rows weigh their `blend`. Its answers to real and `made_up_rows` are
the student's `lessons`.

All this is done for each validation fold, without its rows. The student has one member for each
fold, so every validation row is scored by a member whose teachers never saw it.
"""
