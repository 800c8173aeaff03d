import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from uv import find_uv_bin

ACME = Path(__file__).parent / "acme"


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The folder in which the package `acme` is installed, from a wheel and without a network."""
    folder = tmp_path_factory.mktemp("acme")
    files = {
        "acme.py": (ACME / "acme.py").read_text(),
        "acme_without_its_library.py": "import absent_library",
        "acme-1.dist-info/entry_points.txt": (ACME / "entry_points.txt").read_text(),
        "acme-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: acme\nVersion: 1\n",
        "acme-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = "acme-1.dist-info/RECORD"
    files[record] = "".join(f"{name},,\n" for name in [*files, record])
    with zipfile.ZipFile(wheel := folder / "acme-1-py3-none-any.whl", "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    options = ["--offline", "--no-index", "--no-cache", "--no-config", "--python", sys.executable]
    subprocess.run(
        [find_uv_bin(), "pip", "install", "-q", *options, "--target", folder / "site", wheel], check=True
    )
    return folder / "site"
