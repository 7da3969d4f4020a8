"""Fit a detector to labelled pairs. `lettucedetect.train_file` is the way in."""
