import os
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from program import BUILD, Program, has_gpu

SITE = str(BUILD / "site")
sys.path.insert(0, SITE)
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [SITE, os.environ.get("PYTHONPATH")]))


@pytest.fixture(params=["cpu", "cuda"])
def backend(request):
    if request.param == "cuda" and not has_gpu():
        if os.environ.get("SLABFLOW_REQUIRE_GPU"):
            pytest.fail("there is no GPU, and SLABFLOW_REQUIRE_GPU is set")
        pytest.skip("there is no GPU")
    return request.param


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def program(tmp_path, backend):
    return Program(tmp_path, backend)


@pytest.fixture
def script(tmp_path):
    """Runs Python's text in a process of its own."""

    def run(text, **more):
        (tmp_path / "script.py").write_text(text)
        return Program(tmp_path, "cpu").command("script.py", program=sys.executable, **more)

    return run
