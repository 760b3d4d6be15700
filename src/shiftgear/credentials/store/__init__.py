"""Where secrets are kept: the OS keyring, or a file under a passphrase."""
