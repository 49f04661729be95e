"""Small whole networks from real PyTorch, and a check of what an exit code of 0 promises."""
