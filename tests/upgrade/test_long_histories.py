"""A migration's work grows no faster than the history. It is counted in SQLite's instructions."""

import pytest
from sqlalchemy import create_engine

from tests.upgrade import histories
from tocsin.store.db.migrate import upgrade


def work_of_upgrade(runs):
    engine, steps = create_engine("sqlite://"), []
    with engine.begin() as connection:
        histories.store(connection, runs)
        connection.connection.driver_connection.set_progress_handler(lambda: steps.append(1), 100)
        upgrade(connection)
    engine.dispose()
    return len(steps)


@pytest.mark.parametrize("shape", histories.SHAPES)
def test_four_times_the_history_is_at_most_five_times_the_work(shape):
    assert work_of_upgrade(shape(1000)) < 5 * work_of_upgrade(shape(250))
