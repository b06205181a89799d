"""The sandboxed Prolog engine."""
