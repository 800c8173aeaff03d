"""`tocsin users`."""

import json
import sys
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

import typer

from tocsin.cli import output
from tocsin.cli.options import Json, Yes, list_by_default, with_api
from tocsin.cli.output import Data
from tocsin.model.errors import InvalidError

if TYPE_CHECKING:
    from tocsin.cli.api import Api

app = typer.Typer(help="Manage users, service principals and groups, their grants and their tokens.")
tokens = typer.Typer(help="Create, list and revoke API tokens.", no_args_is_help=True)
app.add_typer(tokens, name="token")

UserName = Annotated[str, typer.Argument(metavar="NAME", help="A user or a service principal.")]
Grantee = Annotated[str, typer.Argument(metavar="NAME", help="A user, a service principal, or group:NAME.")]
GroupName = Annotated[str, typer.Argument(metavar="GROUP")]
_GROUP = "group:"
FromStdin = Annotated[
    bool, typer.Option("--password-stdin", help="Read the password from standard input, and do not ask.")
]


@with_api
def list_users(api: "Api", as_json: Json = False) -> None:
    """List users and service principals, with their grants."""
    found = api.even_without_a_server().items("/users")
    if as_json:
        output.print_json(found)
        return
    rows = [
        (each["name"], _kind(each), "\n".join(each["groups"]), "\n".join(_rights(each))) for each in found
    ]
    output.table(["Name", "Kind", "Groups", "May"], rows, "No users: everything is done as admin.")


list_by_default(app, list_users)


@app.command()
@with_api
def add(
    api: "Api",
    name: UserName,
    admin: Annotated[bool, typer.Option("--admin", help="Allow everything.")] = False,
    service: Annotated[
        bool, typer.Option("--service", help="A service principal: it has tokens, and no password.")
    ] = False,
    password_stdin: FromStdin = False,
    as_json: Json = False,
) -> None:
    """Add a user, asking for their password, or a service principal."""
    wanted = {
        "name": name,
        "kind": "service_principal" if service else "user",
        "admin": admin,
        "password": None if service and not password_stdin else _password(password_stdin),
    }
    _show(api.even_without_a_server().post("/users", wanted), as_json)


@app.command()
@with_api
def remove(api: "Api", name: UserName, yes: Yes = False, as_json: Json = False) -> None:
    """Remove a user, with their logins, tokens and grants."""
    user = api.even_without_a_server().get(_path(name))
    output.confirm(f"Remove {name}?", yes)
    api.call("DELETE", _path(name))
    output.tell(user, f"Removed {name}.", as_json)


@app.command()
@with_api
def password(api: "Api", name: UserName, password_stdin: FromStdin = False, as_json: Json = False) -> None:
    """Set a user's password, and end their logins. Anyone but an admin gives the current one first."""
    user = api.even_without_a_server().get(_path(name))
    current = None if api.get("/me")["admin"] else _password(password_stdin, is_current=True)
    wanted = {"current_password": current, "password": _password(password_stdin)}
    api.call("PUT", _path(name, "password"), content=json.dumps(wanted))
    output.tell(user | {"has_password": True}, f"{name} has a new password, and is logged out.", as_json)


@app.command("admin")
@with_api
def set_admin(
    api: "Api",
    name: UserName,
    off: Annotated[bool, typer.Option("--off", help="Leave them only their grants.")] = False,
    as_json: Json = False,
) -> None:
    """Make a user an admin, or no longer one."""
    api.even_without_a_server()
    _show(api.call("PATCH", _path(name), content=json.dumps({"admin": not off})), as_json)


@app.command()
@with_api
def grant(
    api: "Api",
    name: Grantee,
    pipeline: str,
    level: Annotated[str, typer.Argument(help="CAN_VIEW, CAN_MANAGE_RUN or CAN_MANAGE.")],
    as_json: Json = False,
) -> None:
    """Give a level on a pipeline, in place of any given before."""
    api.even_without_a_server()
    _show(api.call("PUT", _grant_path(name, pipeline), content=json.dumps({"level": level})), as_json)


@app.command()
@with_api
def revoke(api: "Api", name: Grantee, pipeline: str, as_json: Json = False) -> None:
    """Take back a grant. One that the pipeline's file gives stays."""
    _show(api.even_without_a_server().call("DELETE", _grant_path(name, pipeline)), as_json)


@app.command("groups")
@with_api
def list_groups(api: "Api", as_json: Json = False) -> None:
    """List the groups that have a member or a grant."""
    found = api.even_without_a_server().items("/groups")
    if as_json:
        output.print_json(found)
        return
    rows = [(each["name"], "\n".join(each["members"]), "\n".join(_rights(each))) for each in found]
    output.table(["Group", "Members", "May"], rows, "No groups.")


@app.command()
@with_api
def join(api: "Api", name: UserName, group: GroupName, as_json: Json = False) -> None:
    """Put a local user or a service principal in a group."""
    groups = api.even_without_a_server().get(_path(name))["groups"]
    _set_groups(api, name, [*groups, group.removeprefix(_GROUP)], as_json)


@app.command()
@with_api
def leave(api: "Api", name: UserName, group: GroupName, as_json: Json = False) -> None:
    """Take a local user or a service principal out of a group."""
    groups, group = api.even_without_a_server().get(_path(name))["groups"], group.removeprefix(_GROUP)
    if group not in groups:
        raise InvalidError.at("GROUP", f"{name} is not in {group!r}")
    _set_groups(api, name, [each for each in groups if each != group], as_json)


def _set_groups(api: "Api", name: str, groups: list[str], as_json: bool) -> None:
    user = api.call("PATCH", _path(name), content=json.dumps({"groups": groups}))
    output.tell(user, f"{name} is in {', '.join(user['groups']) or 'no group'}.", as_json)


@tokens.command("create")
@with_api
def create_token(
    api: "Api",
    name: UserName,
    comment: Annotated[str | None, typer.Option(help="What it is for.")] = None,
    days: Annotated[
        int | None, typer.Option(min=1, max=3660, help="How long it works.", show_default="until revoked")
    ] = None,
    as_json: Json = False,
) -> None:
    """Make a token and print it. It cannot be shown again."""
    expires_at = days and (datetime.now(UTC) + timedelta(days=days)).isoformat()
    made = api.even_without_a_server().post(
        _path(name, "tokens"), {"comment": comment, "expires_at": expires_at}
    )
    if as_json:
        output.print_json(made)
        return
    output.say(f"Token {made['id']} of {name}. Keep it now: it cannot be shown again.", stderr=True)
    print(made["token"])


@tokens.command("list")
@with_api
def list_tokens(api: "Api", name: UserName, as_json: Json = False) -> None:
    """List a user's tokens, newest first."""
    found = api.even_without_a_server().items(_path(name, "tokens"))
    if as_json:
        output.print_json(found)
        return
    rows = [
        (
            each["id"],
            output.when(each["created_at"]),
            output.when(each["expires_at"]) or "never",
            "expired" if each["expired"] else "needs a sign-in" if each["needs_sign_in"] else "active",
            each["comment"],
        )
        for each in found
    ]
    output.table(["Token", "Created", "Expires", "Status", "Comment"], rows, f"{name} has no tokens.")


@tokens.command("revoke")
@with_api
def revoke_token(
    api: "Api",
    name: UserName,
    token_id: Annotated[int, typer.Argument(metavar="ID", help="As `token list` shows it.")],
    as_json: Json = False,
) -> None:
    """Make a token stop working, at once."""
    api.even_without_a_server().call("DELETE", _path(name, "tokens", str(token_id)))
    output.tell({"id": token_id, "principal": name}, f"Revoked token {token_id} of {name}.", as_json)


def _password(from_stdin: bool, is_current: bool = False) -> str:
    """Never an argument, which the shell's history and the process list would show."""
    if from_stdin:
        return sys.stdin.readline().rstrip("\r\n")
    if not sys.stdin.isatty():
        raise InvalidError.at("--password-stdin", "is needed where there is no terminal to ask at")
    question = "Current password" if is_current else "New password"
    return str(typer.prompt(question, hide_input=True, confirmation_prompt=not is_current, err=True))


def _path(*parts: str) -> str:
    """Each part stays one step of the path: `revoke ada ..` must not become the removal of ada."""
    for part in parts:
        if not part.strip(".") or "/" in part:
            raise InvalidError.at("name", f"{part!r} is no name of a user or a pipeline")
    return "/".join(["/users", *(quote(part, safe="", errors="replace") for part in parts)])


def _grant_path(name: str, pipeline: str) -> str:
    if not name.startswith(_GROUP):
        return _path(name, "grants", pipeline)
    group = quote(name.removeprefix(_GROUP), safe="", errors="replace")
    return f"/groups{_path('grants', pipeline).removeprefix('/users')}?group={group}"


def _kind(user: Data) -> str:
    return "user (OIDC)" if user["oidc"] else str(user["kind"]).replace("_", " ")


def _rights(user: Data) -> list[str]:
    held = [
        f"{each['level']} on {each['pipeline']}"
        + (" (in its file)" if each["source"] == "file" else "")
        + (f" (through {each['group']})" if each["group"] else "")
        for each in user["grants"]
    ]
    is_admin = user["admin"] or (user.get("oidc") or {}).get("admin")
    return ["everything (admin)"] if is_admin else held or ["nothing"]


def _show(user: Data, as_json: bool) -> None:
    output.tell(user, f"{user['name']}: {', '.join(_rights(user))}", as_json)
