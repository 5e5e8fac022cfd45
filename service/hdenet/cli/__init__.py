"""The `hdenet` command."""
