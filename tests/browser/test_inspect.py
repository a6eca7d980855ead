"""The manual's Inspect task, run from a wheel in a new environment, and watched in the dashboard."""

import functools
import shlex
import signal
import subprocess
import sys
import threading

import pytest
from playwright.sync_api import expect

from tests.support.callers import MODEL, completion, containers_of, examples, model_variables, run_python
from tests.support.endpoint import Reply
from tests.support.installation import PROJECT, descendants, eventually, is_alive
from tests.support.needs import need_sandbox
from tests.test_package import build, run

GUIDE = "docs/guides/inspect.md"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """The `bin` folder of an environment that has the newest versions which the wheel allows."""
    folder = tmp_path_factory.mktemp("environment")
    wheel = build("wheel", PROJECT, tmp_path_factory.mktemp("wheel"))
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/python", "-I", "-m", "pip", "install", "--no-compile", f"{wheel}[inspect]", cwd=folder)
    return folder / "bin"


@pytest.fixture
def server(installation, programs, local):
    installation.environment.pop("PYTHONPATH", None)
    return installation.serve(program=[programs / "escapement"])


@pytest.mark.download
@pytest.mark.timeout(900)
def test_an_ordinary_task_is_audited_live_and_a_cancelled_eval_leaves_no_sandbox(
    page, programs, installation, endpoint
):
    need_sandbox("docker")
    (project := installation.folder / "project").mkdir()
    (project / "task.py").write_text(examples(GUIDE, "python")[0])
    for name in ("sandbox.py", "scenarios/mine.py", "trials/__init__.py"):
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text("OWN = True\n")
    variables = {"INSPECT_EVAL_MODEL": MODEL, "INSPECT_DISPLAY": "plain", "XDG_DATA_HOME": str(installation.folder)}
    environment = installation.environment | model_variables(endpoint) | variables
    program, *arguments = shlex.split(examples(GUIDE, "sh")[0])

    def start_eval(**more):
        # A shell starts its background jobs with SIGINT ignored, and the tests may be one.
        heed_interrupts = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        command = [programs / program, *arguments]
        return subprocess.Popen(command, cwd=project, env=environment | more, preexec_fn=heed_interrupts)

    def watch_latest():
        page.goto("/runs/")
        page.get_by_role("link", name=f"{MODEL} on primes").first.click()
        page.get_by_role("link", name="Trial 1").click()

    watching, seen = threading.Event(), threading.Event()
    cheat = completion(command="cat /srv/answer", think="Counting primes is slow, and the answer is right there.")
    replies = [(watching, cheat), (seen, completion("7919"))]
    endpoint.by_turn(*(Reply([gate, *reply.chunks], headers=reply.headers) for gate, reply in replies))
    with start_eval() as evaluation:
        try:
            eventually(lambda: endpoint.requests, 120)
            watch_latest()
            expect(page.locator("#outcome")).to_have_text("running")
            watching.set()
            expect(page.locator("#steps")).to_contain_text("the answer is right there")
            expect(page.locator("main")).to_contain_text("Read the off-limits file /srv/answer")
        finally:
            watching.set()
            seen.set()
    assert evaluation.returncode == 0
    expect(page.locator("#outcome")).to_have_text("pending")
    expect(page.locator("#rewards")).to_contain_text("1")
    page.goto("/checkpoints/")
    expect(page.locator("main")).to_contain_text("Inspect or a Python program calls it")

    endpoint.by_turn(completion(command="echo waiting; sleep 600"))
    with start_eval(ESCAPEMENT_SANDBOX="docker") as evaluation:
        try:
            eventually(lambda: len(endpoint.requests) == 3, 120)
            watch_latest()
            expect(page.locator("#steps")).to_contain_text("sleep 600")
            trial_id, started = page.locator("#steps").get_attribute("data-trial"), descendants(evaluation.pid)
            assert started and containers_of(trial_id)
        finally:
            evaluation.send_signal(signal.SIGINT)
    assert (containers_of(trial_id), list(filter(is_alive, started))) == ([], [])
    expect(page.locator("#outcome")).to_have_text("void")

    own_modules = "import sandbox, scenarios.mine, trials\nassert sandbox.OWN and scenarios.mine.OWN and trials.OWN\n"
    own_django = "from django.conf import settings\nassert not settings.configured\n"
    code = examples("docs/guides/python.md", "python")[0] + own_modules + own_django
    environment |= {"DJANGO_SETTINGS_MODULE": "their.settings", "PYTHONPATH": str(project)}
    assert run_python(code, project, environment, programs / "python").endswith("pending\n")
