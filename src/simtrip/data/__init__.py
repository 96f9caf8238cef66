"""Finding, decoding and augmenting images, and reading their labels."""
