"""The facade over the detectors, and their evaluation."""
