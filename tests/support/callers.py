"""Helpers for tests of programs that bring their own loop: Python callers and Inspect evals."""

import json
import re
import subprocess
import sys

from tests.support.endpoint import Reply
from tests.support.installation import PROJECT, children, descendants, is_alive

MODEL = "openai-api/scripted/model-a"


def completion(text="", command=None, think=None, call=None):
    """A reply that is not streamed. `call` is the name and the arguments of a tool other than bash."""
    message = {"role": "assistant", "content": text, "reasoning_content": think}
    if call := call or (command and ("bash", {"command": command})):
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        message["tool_calls"] = [{"id": f"call_{abs(hash(str(call)))}", "type": "function", "function": function}]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if call else "stop"}
    body = {"id": "reply", "object": "chat.completion", "created": 1, "model": "scripted-1", "choices": [choice]}
    body["usage"] = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    return Reply([json.dumps(body).encode()], headers={"Content-Type": "application/json"})


def model_variables(endpoint):
    return {
        f"{name}_{key}": value
        for name in ("SCRIPTED", "OPENAI")
        for key, value in [("BASE_URL", endpoint.url), ("API_KEY", "dummy")]
    }


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (PROJECT / page).read_text(), re.DOTALL | re.MULTILINE)


def run_python(code, folder, environment, python=sys.executable):
    (folder / "program.py").write_text(code)
    done = subprocess.run([python, "program.py"], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def sandboxed_processes(caller):
    """What the caller's helper has started below its fork server."""
    return [
        pid
        for helper in children(caller)
        for server in children(helper)
        for pid in descendants(server)
        if is_alive(pid)
    ]


def containers_of(trial_id):
    import docker

    return [each for each in docker.from_env().api.containers(all=True) if trial_id in each["Labels"].values()]


def operator_token(installation):
    return installation.python(
        "from trials.accounts.models import ApiToken, User\n"
        "result = ApiToken.issue(User.objects.get_or_create(username='olive', role='operator')[0])"
    )
