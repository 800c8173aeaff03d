"""Requests to a trigger that has a `signature`. Nothing of one is parsed before that is checked."""

import os

from tocsin.core import recording
from tocsin.core.context import Context
from tocsin.model.errors import InvalidError, UnauthorizedError, UnavailableError
from tocsin.model.requests import RunOptions
from tocsin.model.run import Run
from tocsin.model.trigger import Decision, Outcome, Trigger
from tocsin.model.webhook import Scheme, Signature
from tocsin.operations import runs
from tocsin.rules.triggers import signatures
from tocsin.rules.triggers.signatures import Delivery, Handshake, RawRequest


def receive(
    context: Context, trigger_id: int, token: str, request: RawRequest
) -> tuple[Scheme, Run | Handshake] | None:
    """None if the trigger asks for no signature."""
    with context.db.read() as connection:
        trigger = runs.authenticate(connection, trigger_id, token)
    if not (signature := trigger.definition and trigger.definition.signature):
        return None
    found = _checked(context, trigger, signature, request)
    if isinstance(found, Handshake):
        _note(context, trigger, Outcome.SKIPPED, f"{found.name} was answered; it starts no run")
        return signature.scheme, found
    options = RunOptions(variables=found.variables)
    run = runs.start_by_api(context, trigger_id, token, options, found.event, found.key, signature)
    return signature.scheme, run


def _checked(
    context: Context, trigger: Trigger, signature: Signature, request: RawRequest
) -> Delivery | Handshake:
    if not (secrets := signature.secrets(os.environ)):
        _note(context, trigger, Outcome.ERROR, str(signature.fault_in(os.environ)))
        raise UnavailableError("signature: it cannot be checked now; the trigger's page says why")
    if signatures.is_certificate_check(signature.scheme, request):
        return Handshake("Slack's ssl_check", {})
    if reason := signatures.refusal(signature, secrets, request, context.clock()):
        _note(context, trigger, Outcome.SKIPPED, reason)
        raise UnauthorizedError(f"signature: {reason}")
    try:
        return signatures.opened(signature.scheme, request)
    except InvalidError:
        _note(context, trigger, Outcome.SKIPPED, "a signed request's body is neither valid JSON nor a form")
        raise


def _note(context: Context, trigger: Trigger, outcome: Outcome, reason: str) -> None:
    with context.db.write_rows() as connection:
        recording.record(
            context, connection, trigger, Decision(outcome, reason), context.clock(), from_anyone=True
        )
