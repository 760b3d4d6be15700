"""The loopback gateway, and pointing coding agents at it."""
