from datetime import datetime

from pipelines.hello import compose, hello

from tocsin import testing


def test_a_block_is_a_plain_function():
    assert compose("Ada", datetime.fromisoformat("2027-01-31")).startswith("Hello, Ada!")


def test_the_whole_pipeline():
    run = testing.run(hello, variables={"name": "Ada"}, date="2027-01-31")

    assert run.status == "completed"
    assert run.outputs["compose"] == "Hello, Ada! This run is for Sunday 31 January 2027."
