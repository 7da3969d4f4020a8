"""Find the texts inside a file, so that it can be written back with nothing but those changed."""
