"""The page that `hdenet train --report` writes."""
