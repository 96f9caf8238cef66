"""A reader study: making it, keeping its answers, and scoring them."""
