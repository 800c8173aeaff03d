import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.ray_cluster import isolated

HERE = Path(__file__).parent


@pytest.mark.timeout(900)
def test_the_contract_and_the_faults_on_a_real_cluster(tmp_path):
    files = [HERE / "test_contract.py", HERE / "with_a_cluster.py"]
    options = ["-q", "-p", "no:cacheprovider", "--timeout=300", f"--basetemp={tmp_path / 'inner'}"]
    result = subprocess.run(
        isolated([sys.executable, "-m", "pytest", *options, *files]),
        env=os.environ | {"TEST_EXECUTOR": "ray"},
        capture_output=True,
        text=True,
        check=False,
    )

    assert result.returncode == 0, result.stdout + result.stderr
