"""The code of the `hello` pipeline. An edit takes effect at the next run."""


def compose(name, execution_date):
    """A function gets the variables and built-in values that it names."""
    return f"Hello, {name}! This run is for {execution_date:%A %d %B %Y}."


def deliver(greeting):
    """What its upstream blocks returned comes first."""
    print(greeting)
