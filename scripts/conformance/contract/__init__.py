"""What exit 0 promises, checked on generated networks and real runtimes. See docs/contract.md."""
