"""The console's server. The page's source is in `web/`, and `static/` is built from it."""
