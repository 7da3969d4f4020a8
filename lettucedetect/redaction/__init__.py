"""Batched PII redaction."""
