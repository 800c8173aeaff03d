from textwrap import dedent, indent

import pytest

from tests.runner.conftest import live  # noqa: F401


@pytest.fixture
def block(project):
    """Makes the folder a Mage project, and writes blocks into it."""
    project.write("metadata.yaml", "project_type: standalone\n")

    def write(name, body, after=(), **keys):
        code = indent(dedent(body).strip(), "    ")
        project.write(f"custom/{name}.py", f"@custom\ndef block(*args, **kwargs):\n{code}\n".encode())
        return {"uuid": name, "type": "custom", "upstream_blocks": list(after)} | keys

    return write
