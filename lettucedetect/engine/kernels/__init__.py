"""The arithmetic of the tuned back ends. Nothing here knows an architecture."""
