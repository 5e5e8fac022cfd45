"""The model file, and everything between a cell and its prediction."""
