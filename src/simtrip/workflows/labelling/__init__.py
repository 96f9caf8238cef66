"""What the web app's labelling and exploring pages work on."""
