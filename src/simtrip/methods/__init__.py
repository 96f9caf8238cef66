"""Self-supervised methods: heads and a loss each."""
