"""What exit 0 promises, checked on generated networks and runtimes. See docs/measurements.md."""
