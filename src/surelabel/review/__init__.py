"""The checking page and its server."""
