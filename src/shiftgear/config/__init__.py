"""The config file, the built-in providers, and what is known about each model."""
