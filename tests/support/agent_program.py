"""A tiny agent program, which tests run in a sandbox. Like mini-swe-agent, it gives each command its own session."""

import shlex

_SOURCE = """
import http.client, json, os, subprocess

def post(body):
    gateway = http.client.HTTPConnection(os.environ["OPENAI_BASE_URL"].split("/")[2])
    gateway.request("POST", "/v1/chat/completions", json.dumps(body), {"Authorization": "Bearer unused"})
    return gateway.getresponse().read().decode()

task = open(os.environ["AGENT_TASK_FILE"]).read()
messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": task}]
body = {"model": "another", "messages": messages, "tools": [{"type": "function", "function": {"name": "bash"}}]}
%s
while True:
    print(answer := post(body))
    chunks = [json.loads(line.removeprefix("data: ")) for line in answer.splitlines() if line.endswith("}")]
    parts = [chunk["choices"][0]["delta" if body.get("stream") else "message"] for chunk in chunks]
    messages.append(message := {key: value for part in parts for key, value in part.items()})
    if "tool_calls" not in message:
        break
    for call in message["tool_calls"]:
        command = json.loads(call["function"]["arguments"])["command"]
        if command.startswith("@read "):
            result = open(command[6:]).read()
        else:
            done = subprocess.run(command, shell=True, stdout=-1, stderr=-2, text=True, start_new_session=True)
            result = json.dumps({"returncode": done.returncode, "output": done.stdout})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
"""


def tiny_agent(first=""):
    """The agent's shell command. `first` is Python to run before its loop. `@read PATH` reads without a subprocess."""
    return f"exec python3 -ISc {shlex.quote(_SOURCE % first)}"


_CALLER = """
import http.client, json, time
HELLO = {"role": "user", "content": "Hello."}

def send(path=%r, headers={}, **fields):
    gateway = http.client.HTTPConnection("model.gateway.example")
    gateway.request("POST", path, json.dumps({%r: [HELLO]} | fields), headers)
    return gateway

def ask(**options):
    return send(**options).getresponse()

%s
"""
_ROUTES = {
    "chat": ("/v1/chat/completions", "messages"),
    "responses": ("/v1/responses", "input"),
    "messages": ("/v1/messages?beta=true", "messages"),
}


def calling(api, code):
    """The command of a program that runs `code`. There `ask` makes a model call, and `send` starts one."""
    return f"exec python3 -ISc {shlex.quote(_CALLER % (*_ROUTES[api], code))}"
