"""Answers that come one at a time: async calls that share batches, streams, filters, and the HTTP app."""
