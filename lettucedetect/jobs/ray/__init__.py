"""Detection and redaction on Ray Data."""
