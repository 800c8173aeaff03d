"""What a person is shown of a block's output. It is JSON, so the server need not unpickle anything."""
