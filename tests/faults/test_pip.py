"""The host's pip configuration must not break the installation of an agent program's packages."""

import os
import zipfile

import pytest

from sandbox.backends import agent_packages
from sandbox.spec import AgentPackages, SandboxError


@pytest.fixture
def install(local, tmp_path, monkeypatch):
    """Return a function that installs an empty package. The folder `unpacked` holds a copy of that package."""
    about = {
        "METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n",
        "WHEEL": "Wheel-Version: 1.0\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(tmp_path / "tiny-1-py3-none-any.whl", "w") as wheel:
        for name, text in about.items():
            wheel.writestr(f"tiny-1.dist-info/{name}", text)
        wheel.extractall(tmp_path / "unpacked")

    def run(**variables):
        offline = {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": tmp_path, "ESCAPEMENT_AGENT_CACHE": tmp_path / "cache"}
        for name, value in (offline | variables).items():
            monkeypatch.setenv(name, str(value))
        packages = AgentPackages(("tiny==1",), bytes.fromhex)
        return agent_packages.contents(agent_packages.installed(packages, lambda _line: None, lambda: False))

    return run


def test_variables_do_not_keep_a_package_out_of_the_sandbox(install, tmp_path):
    assert install(PYTHONPATH=tmp_path / "unpacked", PIP_USER=1, PIP_TARGET=tmp_path / "elsewhere") == ["tiny==1"]


def test_an_installation_that_went_elsewhere_is_not_kept(install, tmp_path):
    (tmp_path / "pip.conf").write_text(f"[install]\ntarget = {tmp_path / 'elsewhere'}\n")
    with pytest.raises(SandboxError, match="installed to another folder"):
        install(PIP_CONFIG_FILE=tmp_path / "pip.conf")
    assert install(PIP_CONFIG_FILE=os.devnull) == ["tiny==1"]
