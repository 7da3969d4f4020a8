"""Answers that come one at a time: async calls that share batches, streams, and the HTTP app."""
