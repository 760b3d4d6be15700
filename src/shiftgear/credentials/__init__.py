"""Pools of keys, and how each secret is obtained."""
