"""What happened, what it cost, and what another policy would have cost."""
