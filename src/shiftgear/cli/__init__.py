"""Parse, call, print. A command imports what it needs when it runs."""
