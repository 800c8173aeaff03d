import tocsin


@tocsin.block(retries=2)
def compose(name, execution_date):
    """What a call leaves out is filled by name: `execution_date` is a built-in value."""
    return f"Hello, {name}! This run is for {execution_date:%A %d %B %Y}."


@tocsin.block
def deliver(greeting):
    print(greeting)


@tocsin.pipeline(
    triggers=[
        tocsin.trigger("weekday mornings", schedule="0 6 * * 1-5", timezone="UTC"),
        tocsin.trigger("webhook", schedule_type="api"),  # `tocsin triggers show webhook` prints its URL.
    ]
)
def hello(name: str = "world"):
    """A first pipeline, to edit or replace"""
    # These calls only draw the graph. Each block runs later, in a process of its own.
    delivered = deliver(compose(name))
    tocsin.command('echo "Greeted $TOCSIN_VAR_name in run $TOCSIN_RUN_ID"', name="sign_off", after=delivered)
