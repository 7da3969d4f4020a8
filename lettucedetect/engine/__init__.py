"""Tokens and tensors. Internal, and knows nothing of hallucinations or PII."""
