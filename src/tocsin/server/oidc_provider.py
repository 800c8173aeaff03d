"""Talking to the OIDC provider, through Authlib. Only a sign-in does, and it holds no thread meanwhile."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import StarletteIntegration, StarletteOAuth2App
from joserfc.errors import JoseError

from tocsin.model.errors import UnauthorizedError, UnavailableError
from tocsin.model.oidc import OidcSettings, is_private_line
from tocsin.model.placeholders import UnsetVariableError, filled_in
from tocsin.rules.access import oidc

PATIENCE_SECONDS = 10
_USUAL_SCOPES = ("openid", "profile", "email")
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri", "userinfo_endpoint")


class Flow(NamedTuple):
    """What ties one sign-in's two requests together."""

    redirect_uri: str
    state: str
    nonce: str
    code_verifier: str


async def authorization_url(settings: OidcSettings, flow: Flow) -> str:
    async with _provider(settings) as provider:
        offered = provider.server_metadata.get("scopes_supported") or ()
        scopes = settings.scopes or (*_USUAL_SCOPES, *(["groups"] if "groups" in offered else []))
        scope = " ".join(dict.fromkeys(["openid", *scopes]))
        return str((await provider.create_authorization_url(**flow._asdict(), scope=scope))["url"])


async def claims_for(settings: OidcSettings, flow: Flow, code: str) -> oidc.Claims:
    """Of the verified ID token. What that lacks is asked of the userinfo endpoint."""
    async with _provider(settings) as provider:
        token = await provider.fetch_access_token(
            flow.redirect_uri, code=code, code_verifier=flow.code_verifier
        )
        if (claims := await provider.parse_id_token(token, flow.nonce)) is None:
            raise UnauthorizedError("the provider gave no ID token")
        wanted = settings.groups_claim, settings.name_claim or "email_verified"
        if provider.server_metadata.get("userinfo_endpoint") and any(
            oidc.claim(claims, each) is None for each in wanted
        ):
            return oidc.merged(claims, await provider.userinfo(token={**token, "userinfo": claims}))
        return claims


@asynccontextmanager
async def _provider(settings: OidcSettings) -> AsyncIterator[StarletteOAuth2App]:
    """Its metadata and keys are read anew each time, so a change there needs no restart here."""
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            options: dict[str, Any] = {"code_challenge_method": "S256", "timeout": PATIENCE_SECONDS}
            provider = StarletteOAuth2App(
                StarletteIntegration("oidc"),
                client_id=filled_in(settings.client_id, os.environ),
                client_secret=settings.client_secret and filled_in(settings.client_secret, os.environ),
                server_metadata_url=settings.issuer.rstrip("/") + "/.well-known/openid-configuration",
                client_kwargs=options,
            )
            metadata = await provider.load_server_metadata()
            for key in _ENDPOINTS:
                if metadata.get(key) and not is_private_line(metadata[key]):
                    raise UnavailableError(f"the provider's {key} is not https")
            methods = metadata.get("token_endpoint_auth_methods_supported") or ["client_secret_basic"]
            if settings.client_secret and "client_secret_basic" not in methods:
                provider.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
            yield provider
    except (AuthlibBaseError, JoseError) as error:
        raise UnauthorizedError(str(error)) from None
    except UnsetVariableError as error:
        raise UnavailableError(str(error)) from None
    except (httpx2.HTTPError, TimeoutError) as error:
        raise UnavailableError(
            f"{settings.issuer} cannot be reached: {str(error) or type(error).__name__}"
        ) from None
    except (ValueError, RuntimeError, KeyError, TypeError, AttributeError) as error:
        raise UnavailableError(f"{settings.issuer} does not answer as a provider does: {error}") from None
