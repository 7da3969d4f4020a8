"""The facade over the detectors, and 0.2.3's evaluator."""
