"""Work by several agents: within a budget, checked, and resumable."""
