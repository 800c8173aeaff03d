"""`tocsin schema`."""

from typing import Annotated

import typer

from tocsin.model.errors import InvalidError, suggestion


def schema(
    kind: Annotated[
        str | None,
        typer.Argument(metavar="[KIND]", help="tocsin, metadata or triggers: the file that it is for."),
    ] = None,
    write: Annotated[
        bool, typer.Option("--write", help="Put all three in the project's .schemas folder instead.")
    ] = False,
) -> None:
    """Print the JSON Schema of a project's file, for an editor to complete and check its keys."""
    from tocsin.project import layout, templates
    from tocsin.project.json_schema import schema_text

    if write == bool(kind):
        raise InvalidError.at("KIND", f"give one of {', '.join(layout.SCHEMA_FILES)}; or only --write")
    if kind is None:
        root = layout.find_project(None)
        for file in templates.write_schemas(root):
            print(f"Wrote {root / file}")
    elif (name := kind.removesuffix(".yaml")) in layout.SCHEMA_FILES:
        print(schema_text(name), end="")
    else:
        kinds = layout.SCHEMA_FILES
        raise InvalidError.at("KIND", f"'{kind}' is not one of {', '.join(kinds)}{suggestion(name, kinds)}")
