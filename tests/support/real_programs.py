"""Scripts a model for the real Claude Code and Codex, in each one's own API and tools."""

import json
from collections import defaultdict

from tests.support import wire
from tests.support.endpoint import Reply, error
from trials.engine.agents.shipped import SHIPPED

SUBTASK = "Subtask: "  # A sub-agent's prompt is this and the name of its script.


class _Program:
    def __init__(self, endpoint, **settings):
        self.endpoint = endpoint
        self.settings = SHIPPED[self.name] | settings
        self.compactions = 0

    def script(self, *main, **subagents):
        """The turns of the main agent, and of each sub-agent by name. A turn is a call, a list of them or a `Reply`."""
        scripts, taken = {"": main, **subagents}, defaultdict(int)

        def respond(body):
            history = body[self.history_key]
            if self.compaction_words in json.dumps(history[-2:]):
                self.compactions += 1
                return self.say('<summary>I ran Bash({"command": "true"}) many times.</summary>')
            if not (body.get("tools") or any("tools" in item for item in history)):
                return self.say("A side answer.")
            prompts = json.dumps([item for item in history if item.get("role") == "user" or "recipient" in item])
            name = next((name for name in subagents if SUBTASK + name in prompts), "")
            taken[name] += 1
            if taken[name] > len(scripts[name]):
                return self.say("Done.")
            turn = scripts[name][taken[name] - 1]
            return turn if isinstance(turn, Reply) else self.turn(*(turn if isinstance(turn, list) else [turn]))

        self.endpoint.respond = respond


class ClaudeCode(_Program):
    known_model = "claude-opus-4-6"
    name, history_key, compaction_words = "claude-code", "messages", "Respond with TEXT ONLY"
    context_full = wire.messages_error("invalid_request_error", "prompt is too long: 210000 tokens > 200000", 400)

    def turn(self, *calls, think="I will do this next.", prompt=100):
        return wire.message(wire.thinking(think), *calls, prompt=prompt)

    def say(self, text):
        return wire.message(wire.text_block(text))

    def shell(self, command):
        return wire.tool_use("Bash", command=command)

    def read(self, path):
        return wire.tool_use("Read", file_path=path)

    def create(self, path, line):
        return wire.tool_use("Write", file_path=path, content=f"{line}\n")

    def edit(self, path, old, new):
        """Two turns, since Edit needs the file to have been read."""
        return self.read(path), wire.tool_use("Edit", file_path=path, old_string=old, new_string=new)

    def delegate(self, name):
        return wire.tool_use("Agent", description=name, prompt=SUBTASK + name, subagent_type="general-purpose")


class Codex(_Program):
    known_model = "gpt-5.5"
    name, history_key, compaction_words = "codex", "input", "CONTEXT CHECKPOINT COMPACTION"
    context_full = error(400, "Your input exceeds the context window.", code="context_length_exceeded")

    def turn(self, *calls, think="I will do this next.", prompt=100):
        return wire.response(wire.reasoning_item(think), *calls, prompt=prompt)

    def say(self, text):
        return wire.response(wire.text_item(text))

    def shell(self, command):
        return wire.function_call("exec_command", cmd=command)

    def read(self, path):
        return wire.function_call("view_image", path=path)

    def patch(self, change):
        """Codex offers `apply_patch` as a tool only to the models that it knows. It also catches the command."""
        patch = f"*** Begin Patch\n{change}\n*** End Patch\n"
        is_known = "agent_model" in self.settings
        return wire.custom_call("apply_patch", patch) if is_known else self.shell(f"apply_patch <<'END'\n{patch}END")

    def create(self, path, line):
        return self.patch(f"*** Add File: {path}\n+{line}")

    def edit(self, path, old, new):
        return self.shell(f"cat {path}"), self.patch(f"*** Update File: {path}\n@@\n-{old}\n+{new}")

    def delegate(self, name):
        return wire.function_call("spawn_agent", "multi_agent_v1", message=SUBTASK + name)


PROGRAMS = {program.name: program for program in (ClaudeCode, Codex)}
