"""HTTP: the API, and the process that serves it."""
