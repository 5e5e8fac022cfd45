"""From a table to encoded rows, labels and splits.

`dataset.prepare` takes the user's `options` and, in this order:

1. reads the `roles` (split, weight, group, time), and expands `frequencies`;
2. reads the `targets`, for one of the `tasks`, with a loss for `amounts` and any `business_rules`;
3. gives each of the `features`, a `raw_column`, one of the `column_types` (with `quantities` and
   `name_hints`), fits it by that type in `columns`, and looks for `collinearity`;
4. finds `copies` and makes the `splits`;
5. gathers `cautions`, `leaks` among them.
"""
