"""The benchmark of `fix --run`: on invented devices, on real runtimes, and on a large model."""
