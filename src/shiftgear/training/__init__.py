"""Correcting, measuring and adapting the judge."""
