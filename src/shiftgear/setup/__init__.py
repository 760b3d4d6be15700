"""Setting up: proposing tiers, importing other tools' files, and checking each part."""
