"""One try at one destination, whether of alerts or of a test."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from tocsin.core import alert_destinations, enqueue
from tocsin.core.alert_destinations import Destination
from tocsin.core.context import Context
from tocsin.engine.alerts import notifier, wording
from tocsin.engine.loader.loader import ProjectSync
from tocsin.model.alert import AlertSettings
from tocsin.model.errors import TocsinError
from tocsin.project.mage import settings
from tocsin.store import pipelines
from tocsin.store.alerts import AlertRow

_TESTS_AT_ONCE = 64


def send(
    context: Context, destination: Destination, alerts: Sequence[AlertRow], reached: set[str]
) -> str | None:
    """Returns why some recipient did not accept it, or None. Skips those in `reached`, and adds to them."""
    address = destination.address
    if isinstance(address, str):
        return notifier.send(address, wording.message_for(context, alerts, None), reached)
    from tocsin.engine.alerts import mage_channels

    try:
        config = settings.notifications(context.root, alerts[0].pipeline if alerts else address.pipeline)
        message = wording.message_for(context, alerts, config.message_templates)
    except TocsinError as error:
        return str(error)
    return mage_channels.send(config, address, message, reached)


def send_test(context: Context, pipeline: str | None) -> list[tuple[Destination, str | None]]:
    """To each destination of a pipeline, or of the whole project, with its error. Nothing is stored."""
    if not context.is_server:  # Then nothing keeps the stored pipelines up to date.
        ProjectSync(context, with_triggers=False).load_all(context.clock())
    found = {} if pipeline else alert_destinations.of_pipeline(context.settings, "", AlertSettings())
    with context.db.read() as connection:
        if pipeline and pipelines.get(connection, pipeline) is None:
            raise enqueue.unknown_pipeline(connection, pipeline)
        names = [pipeline] if pipeline else sorted(pipelines.names(connection))
        for name, definition in pipelines.last_good_of(connection, names).items():
            for digest, each in alert_destinations.of_pipeline(
                context.settings, name, definition.alerts
            ).items():
                found.setdefault(digest, each)
    with ThreadPoolExecutor(_TESTS_AT_ONCE) as threads:
        return list(threads.map(lambda each: (each, send(context, each, [], set())), found.values()))
