"""What the tests share: projects on disk, an engine on a handed-in clock, and real servers."""
