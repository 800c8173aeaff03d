"""What runs in the project's interpreter.

That interpreter may be as old as Python 3.9 and has none of Tocsin's dependencies, so this package
uses the standard library only and imports nothing else of Tocsin.
"""
