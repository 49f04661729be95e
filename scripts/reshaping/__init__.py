"""Static exports of real networks, and how well each tool changes their input size."""
