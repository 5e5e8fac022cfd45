"""From a table to encoded rows, labels and splits."""
