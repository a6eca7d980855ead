"""Inspect's own checks for sandbox providers."""

import asyncio

import pytest

from tests.support.harbor_tasks import DEBIAN
from tests.support.needs import need_sandbox

NEED_USERS = {"test_exec_as_user", "test_read_file_as_user", "test_write_file_as_user"}
NEED_PERMISSIONS = {
    "test_read_file_not_allowed",
    "test_write_text_file_without_permissions",
    "test_write_binary_file_without_permissions",
}
DOCKERFILE = f"FROM {DEBIAN}\nRUN useradd --create-home worker\nUSER worker\nWORKDIR /home/worker\n"


async def failures_in(config):
    from inspect_ai.util._sandbox import self_check

    from escapement.inspect import EscapementSandbox

    failures = {}

    async def run_checks(names):
        environments = await EscapementSandbox.sample_init("self_check", config, {})
        try:
            for name in names:
                try:
                    await getattr(self_check, name)(environments["default"])
                except Exception as error:
                    failures[name] = repr(error)[:300]
        finally:
            await EscapementSandbox.sample_cleanup("self_check", config, environments, False)

    assert len(self_check.__all__) > 40
    await asyncio.gather(*(run_checks(self_check.__all__[start::4]) for start in range(4)))
    return failures


def test_the_local_sandbox_passes_all_but_the_checks_that_need_other_users(home):
    assert (failures := asyncio.run(failures_in(None))).keys() == NEED_USERS, failures


@pytest.mark.docker
def test_an_image_with_an_ordinary_user_passes_every_check(home, tmp_path):
    need_sandbox("docker")
    (tmp_path / "Dockerfile").write_text(DOCKERFILE)
    assert asyncio.run(failures_in(str(tmp_path / "Dockerfile"))) == {}


@pytest.mark.docker
def test_root_passes_all_but_the_checks_that_it_be_refused_a_file(home):
    need_sandbox("docker")
    assert (failures := asyncio.run(failures_in(DEBIAN))).keys() == NEED_PERMISSIONS, failures
