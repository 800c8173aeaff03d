"""What a provider's claims make of a person, and for how long they count."""

import hashlib
import re
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any
from urllib.parse import unquote

from tocsin.model.access import ADMIN, FILE_ACTORS, is_group_name
from tocsin.model.oidc import Identity, OidcSettings

Claims = Mapping[str, Any]

_NAME = re.compile(r"[a-z0-9][a-z0-9._@+-]{0,99}", re.ASCII | re.IGNORECASE)
_PAGE = re.compile(r"/(?!/|login|api/)[!-\[\]-~]{0,1000}")
FIRST_PAGE = "/triggers"


def merged(id_token: Claims, userinfo: Claims) -> Claims:
    """That an address is verified is never taken from the answer that gives another."""
    differs = "email" in id_token and id_token["email"] != userinfo.get("email")
    return {**userinfo, **({"email_verified": False} if differs else {}), **id_token}


def claim(claims: Claims, name: str) -> Any:
    """With dots, a name may also be a path, as `realm_access.roles`."""
    if name in claims:
        return claims[name]
    found: Any = claims
    for step in name.split("."):
        found = found.get(step) if isinstance(found, Mapping) else None
    return found


def groups_in(claims: Claims, settings: OidcSettings) -> set[str]:
    given = claim(claims, settings.groups_claim)
    listed = given if isinstance(given, list) else [given]
    return {each for each in listed if isinstance(each, str) and is_group_name(each)}


def names_for(claims: Claims, settings: OidcSettings) -> list[str]:
    """For a new user, who gets the first that is free.

    A file's grant waits for a user of its name. So a plain name comes only from a claim that the person
    cannot choose. Any other ends in a digest of the identity, which no grant can have been meant for.
    """
    if settings.name_claim:
        trusted = claim(claims, settings.name_claim)
    else:
        is_verified = claims.get("email_verified") in (True, "true") and "@" in str(claims.get("email"))
        trusted = claims["email"] if is_verified else None
    plain = [trusted.lower()] if isinstance(trusted, str) and _NAME.fullmatch(trusted) else []
    shown = str(trusted or claims.get("preferred_username") or claims.get("email") or "").partition("@")[0]
    stem = re.sub(r"[^a-z0-9]+", "-", shown.lower())[:40].strip("-") or "user"
    digest = hashlib.sha256(f"{claims['iss']} {claims['sub']}".encode(errors="replace")).hexdigest()
    return [*(name for name in plain if name not in (ADMIN, *FILE_ACTORS)), f"{stem}.{digest[:12]}"]


def is_allowed(groups: Collection[str], settings: OidcSettings) -> bool:
    allowed = settings.allowed_groups
    return allowed is None or not {*allowed, *settings.admin_groups}.isdisjoint(groups)


def is_admin(groups: Collection[str], settings: OidcSettings | None) -> bool:
    return settings is not None and not set(settings.admin_groups).isdisjoint(groups)


def valid_until(identity: Identity, settings: OidcSettings | None) -> datetime | None:
    """After this the provider must vouch for the person again. None if it is no longer the provider."""
    if settings is None or settings.issuer.rstrip("/") != identity.issuer:
        return None
    return identity.signed_in_at + settings.session_life


def lapse(
    identity: Identity, groups: Collection[str], settings: OidcSettings | None, now: datetime
) -> str | None:
    """Why none of this user's logins and tokens works now."""
    if settings is None or (until := valid_until(identity, settings)) is None:
        return f"'{identity.name}' comes from a provider that is no longer set under `oidc`"
    if not is_allowed(groups, settings):
        return f"'{identity.name}' is in none of oidc.allowed_groups"
    return (
        f"'{identity.name}' must sign in again, in a browser; their tokens then work again"
        if until <= now
        else None
    )


def page_to_return_to(wanted: str) -> str:
    """Only ever one of this site's, below its path prefix."""
    steps = unquote(re.split(r"[?#]", wanted)[0]).split("/")
    return wanted if _PAGE.fullmatch(wanted) and {".", ".."}.isdisjoint(steps) else FIRST_PAGE
