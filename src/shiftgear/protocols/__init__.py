"""Wire formats, and what a provider's failure means."""
