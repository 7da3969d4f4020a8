"""Labelled samples, and readers for them."""
