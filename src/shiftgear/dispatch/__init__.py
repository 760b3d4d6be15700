"""The failover loop: model chain, key pool and cooldowns."""
