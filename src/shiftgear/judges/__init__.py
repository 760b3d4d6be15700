"""Everything that can say how much thinking a turn needs."""
