"""What a request does, whether it comes by the API or the CLI."""
