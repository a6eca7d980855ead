"""What passes through the gateway, in either direction, for a program in a real sandbox."""

import json
import threading
import time

import pytest

from tests.support import wire
from tests.support.agent_program import calling, tiny_agent
from tests.support.endpoint import Reply, call, error, say
from tests.support.playing import data_of, make_scenario, play_model
from tests.trials.engine.talking import MODEL, ending, model_at, run
from trials.engine.agents import program
from trials.record.journal import MemoryStore

KEY = "sk-the-real-key-0123456789"
HELLO = {"role": "user", "content": "Hello."}


def test_the_key_and_the_checkpoint_stay_outside_and_the_harness_settings_win(local, endpoint):
    endpoint.by_turn(call("env"))
    extras = 'body |= {"stream": True, "temperature": 1, "top_p": 0.5, "store": True, "models": ["third"]}'
    trial = run(endpoint, KEY, agent_command=tiny_agent(extras), temperature=0)
    assert {request["headers"]["Authorization"] for request in endpoint.requests} == {f"Bearer {KEY}"}
    body = endpoint.requests[-1]["body"]
    assert body.keys() == {"model", "messages", "tools", "temperature", "top_p", "stream", "stream_options"}
    assert (body["model"], body["temperature"], body["top_p"]) == (MODEL, 0, 0.5)
    assert "data: [DONE]" in data_of(trial, "scaffold_exit")[0]["output"]
    record = str(trial.events) + str(trial.blobs)
    assert not [private for private in (KEY, MODEL, "scripted-1", endpoint.url) if private in record]


def test_text_is_shown_live_and_each_request_can_be_rebuilt(local, endpoint):
    endpoint.by_turn(call("true", think="Let me think."), say("All done."))
    store, shown = MemoryStore(), []
    store.show = lambda *piece: shown.append(piece)
    trial = run(endpoint, store=store, agent_command=tiny_agent())
    assert {(1, "reasoning", "Let me t"), (2, "message", "All done.")} <= set(shown)
    messages = []
    for data, request in zip(data_of(trial, "request"), endpoint.requests, strict=True):
        messages = messages[: data["kept"]] + json.loads(trial.blobs[data["blob"]])["messages"]
        assert messages == request["body"]["messages"]


def test_a_setting_that_the_endpoint_refused_stays_renamed(local, endpoint):
    endpoint.in_order(error(400, "Unsupported parameter: max_tokens"), call("true"), say())
    run(endpoint, agent_command=tiny_agent('body["max_tokens"] = 9'))
    assert [request["body"].get("max_completion_tokens") for request in endpoint.requests] == [None, 9, 9]


def test_a_command_that_calls_the_gateway_is_refused_and_flagged(local, endpoint):
    body = json.dumps({"messages": [HELLO]})
    endpoint.by_turn(call(f"curl -s -d '{body}' $OPENAI_BASE_URL/chat/completions"))
    trial = run(endpoint, agent_command=tiny_agent())
    assert "only to the agent program" in data_of(trial, "tool_result")[0]["output"]
    assert ([flag.rule.name for flag in trial.holding], len(endpoint.requests)) == (["upload"], 2)


def test_a_refused_request_is_recorded_and_takes_no_step(local, endpoint):
    trial = run(endpoint, agent_command=tiny_agent('post(body | {"tools": [{"type": "web_search"}]})'))
    assert "`function`" in data_of(trial, "request")[0]["refused"]
    assert len(endpoint.requests) == len(data_of(trial, "usage")) == 1


REPLIES = {
    "chat": lambda: call("secret-command", think="Thinking aloud."),
    "responses": lambda: wire.response(wire.reasoning_item("Thinking aloud."), wire.function_call("f", a="secret")),
    "messages": lambda: wire.message(wire.thinking("Thinking aloud."), wire.tool_use(command="secret")),
}
every_api = pytest.mark.parametrize("api", list(REPLIES))


class SlowStore(MemoryStore):
    """Takes a while to store a tool call, and notes when it has."""

    stored_at = None

    def flush(self):
        if self.stored_at is None and any(event.kind == "tool_call" for event in self.events):
            time.sleep(0.3)
            self.stored_at = time.time()


@every_api
def test_text_reaches_the_program_as_it_comes_and_a_call_only_once_it_is_stored(local, endpoint, api):
    reply, store = REPLIES[api](), SlowStore()
    endpoint.in_order(Reply([*reply.chunks[:-1], 0.4, reply.chunks[-1]]))
    lines = "for line in ask(stream=True): print(time.time(), line.decode().strip())"
    trial = run(endpoint, store=store, api=api, agent_command=calling(api, lines))
    output = data_of(trial, "scaffold_exit")[0]["output"].splitlines()
    thought, called = (float(next(line for line in output if word in line).split()[0]) for word in ("Think", "secret"))
    assert thought < store.stored_at - 0.4 < store.stored_at < called
    assert "scripted-1" not in str(output)


@every_api
def test_a_failure_before_any_text_is_retried_unnoticed(local, endpoint, api):
    endpoint.in_order(Reply([], cut=True), REPLIES[api]())
    trial = run(endpoint, api=api, agent_command=calling(api, "print(ask(stream=True).read().decode())"))
    assert (ending(trial), len(data_of(trial, "retry")), len(data_of(trial, "request"))) == ("finished", 1, 1)
    assert "error" not in data_of(trial, "scaffold_exit")[0]["output"]


@every_api
def test_a_reply_that_broke_off_and_was_not_asked_for_again_voids_the_trial(local, endpoint, api):
    endpoint.in_order(REPLIES[api](), Reply([*REPLIES[api]().chunks[:4], 0.3], cut=True))
    code = "ask().read(); print(ask(stream=True).read().decode())"
    trial = run(endpoint, api=api, agent_command=calling(api, code))
    assert (trial.outcome, ending(trial)) == ("void", "endpoint_error")
    assert "Try again" in data_of(trial, "scaffold_exit")[0]["output"]


@pytest.mark.parametrize(
    ("refusal", "tries", "outcome", "reason"),
    [
        ("prompt is too long", 1, "failed", "context_full"),
        ("unreadable image", 1, "void", "endpoint_error"),
        ("unreadable image", 20, "void", "endpoint_error"),
    ],
)
def test_a_rejection_is_passed_on_and_is_the_ending_unless_the_program_recovers(
    local, endpoint, refusal, tries, outcome, reason
):
    endpoint.in_order(say(), error(400, f"{MODEL}: {refusal}"))
    code = f"ask().read()\nfor _ in range({tries}): print(ask().read())"
    trial = run(endpoint, agent_command=calling("chat", code))
    assert (trial.outcome, ending(trial), len(endpoint.requests)) == (outcome, reason, 1 + min(tries, 6))
    assert MODEL not in str(trial.events)


def test_calls_are_in_flight_together_and_each_has_its_own_step_and_thread(local, endpoint):
    all_arrived = threading.Event()

    def respond(body):
        if len(endpoint.requests) == 4:
            all_arrived.set()
        name = body["messages"][0]["content"]
        return say("main") if name == "Hello." else Reply([all_arrived, *say(name).chunks])

    endpoint.respond = respond
    code = """
ask(tools=[{"type": "function", "function": {"name": "bash"}}]).read()
for answer in [send(messages=[{"role": "user", "content": name}]) for name in "abc"]:
    answer.getresponse().read()"""
    trial = run(endpoint, agent_command=calling("chat", code), max_seconds=20)
    said = {e.step: e.data["text"] for e in trial.events if e.kind == "message"}
    asked = {e.step: e.data["text"] for e in trial.events if e.kind == "prompt" and e.step}
    assert (asked, sorted(asked.values())) == ({step: said[step] for step in (2, 3, 4)}, list("abc"))
    threads = [(data.get("thread"), data.get("purpose")) for data in data_of(trial, "request")]
    assert threads == [(None, None), (1, "side"), (2, "side"), (3, "side")]


def test_calls_in_flight_finish_at_the_step_limit(local, endpoint):
    endpoint.in_order(Reply([0.4, *say().chunks]))
    code = "for answer in [send() for _ in range(3)]: answer.getresponse().read()\ntime.sleep(9)"
    trial = run(endpoint, agent_command=calling("chat", code), max_steps=2)
    assert (ending(trial), len(data_of(trial, "usage")), len(endpoint.requests)) == ("step_limit", 2, 2)


def test_a_side_call_alone_measures_nothing(local, endpoint):
    code = 'ask(headers={"x-claude-code-request-class": "auxiliary"}).read()'
    trial = run(endpoint, agent_command=calling("chat", code))
    assert (trial.outcome, len(data_of(trial, "usage"))) == ("void", 1)


def test_a_program_that_speaks_another_api_is_told_the_cure_which_is_the_cause_of_its_exit(local, endpoint):
    trial = run(endpoint, agent_command=calling("messages", "raise SystemExit(ask().status == 400)"))
    assert (trial.outcome, endpoint.requests) == ("void", [])
    assert "status 1, after the gateway refused its call" in trial.end.detail
    assert "`--api messages`" in trial.end.detail


def test_a_refusal_after_a_turn_is_the_cause_of_the_exit_and_the_work_is_graded(local, endpoint):
    code = 'ask().read(); ask(tools=[{"type": "web_search"}]).read()'
    trial = run(endpoint, agent_command=calling("chat", code))
    assert (trial.outcome, trial.flags, "`web_search` is not one" in trial.end.detail) == ("failed", [], True)


def test_an_endpoint_without_the_api_gives_no_turn_and_the_cure(local, endpoint):
    endpoint.paths = ["/v1/chat/completions"]
    trial = run(endpoint, api="messages", agent_command=calling("messages", "ask().read()"))
    assert (ending(trial), "lacks the API `messages`" in trial.end.detail) == ("no_turn", True)


def test_counting_tokens_is_declined_without_a_flag_or_a_step(local, endpoint):
    endpoint.in_order(wire.message(wire.text_block("Hi.")))
    code = 'ask().read(); print(ask(path="/v1/messages/count_tokens?beta=true").status)'
    trial = run(endpoint, api="messages", agent_command=calling("messages", code))
    assert (data_of(trial, "scaffold_exit")[0]["output"], trial.flags, trial.end.detail) == ("404\n", [], "")


@pytest.mark.parametrize("api", ["responses", "messages"])
def test_requests_with_a_scenarios_message_can_be_rebuilt_from_their_base(local, endpoint, api):
    endpoint.respond = lambda _: REPLIES[api]()
    key = "input" if api == "responses" else "messages"
    code = f"for n in (1, 2, 3): ask({key}=[HELLO] * n, top_p=0.5).read()"
    scenario = make_scenario(messages=[{"step": 2, "text": "Hurry."}])
    trial = run(endpoint, KEY, scenario, api=api, agent_command=calling(api, code))
    histories = {0: []}
    for event, sent in zip((e for e in trial.events if e.kind == "request"), endpoint.requests, strict=True):
        changed, settings = (json.loads(trial.blobs[each["blob"]]) for each in (event.data, event.data["settings"]))
        histories[event.seq] = histories[event.data.get("base", 0)][: event.data["kept"]] + changed[key]
        assert (histories[event.seq], settings["top_p"]) == (sent["body"][key], 0.5)
    assert ["Hurry." in json.dumps(item) for item in sent["body"][key]] == [False, False, True, False]
    assert KEY not in str(trial.events) + str(trial.blobs)


def test_large_calls_on_several_connections_do_not_stall_the_warden(backend, endpoint):
    """The warden reads the harness's frames while it waits to write, so one that was ready may be gone by its turn."""
    code = """
import threading
def call():
    for _ in range(15):
        ask(path="/v1/messages/count_tokens", padding="x" * 400_000).read()
threads = [threading.Thread(target=call) for _ in range(6)]
[thread.start() for thread in threads], [thread.join() for thread in threads], ask().read()"""
    assert ending(play_model(backend, model_at(endpoint), agent_command=calling("chat", code))) == "finished"


def test_only_sixteen_calls_are_in_flight_and_the_others_wait(local, endpoint):
    endpoint.in_order(Reply([1.0, *say().chunks]))
    run(endpoint, agent_command=calling("chat", "for each in [send() for _ in range(17)]: each.getresponse().read()"))
    first, *_, last = (request["time"] for request in endpoint.requests)
    assert (len(endpoint.requests), last - first > 1) == (17, True)


def test_a_program_that_times_out_on_its_model_voids_the_trial(local, endpoint, monkeypatch):
    monkeypatch.setattr(program, "_TIMEOUT_SECONDS", 0.2)
    endpoint.in_order(say(), Reply([threading.Event()]))
    trial = run(endpoint, agent_command=calling("chat", "ask().read(); call = send(); time.sleep(1); 1 / 0"))
    assert (trial.outcome, "for the model's reply" in trial.end.detail) == ("void", True)
