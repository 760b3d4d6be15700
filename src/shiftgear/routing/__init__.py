"""Pure routing decisions, and the turn that applies them."""
