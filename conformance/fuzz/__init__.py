"""Seeded random problems between guard bands: `python -m conformance.fuzz`, and its `sanitize` module."""
