import os

import pytest
from program import Program, has_gpu


@pytest.fixture(params=["cpu", "cuda"])
def backend(request):
    if request.param == "cuda" and not has_gpu():
        if os.environ.get("SLABFLOW_REQUIRE_GPU"):
            pytest.fail("there is no GPU, and SLABFLOW_REQUIRE_GPU is set")
        pytest.skip("there is no GPU")
    return request.param


@pytest.fixture
def slabflow(tmp_path, backend):
    """The program on each back end, in an empty folder."""
    return Program(tmp_path, backend)


@pytest.fixture
def on_cpu(tmp_path):
    """The program for what does not depend on the back end."""
    return Program(tmp_path, "cpu")
