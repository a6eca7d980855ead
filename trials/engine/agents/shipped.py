"""The agent programs that have a harness built in. Any edit here changes that harness's fingerprint."""

# The task goes in through a file: on the command line, a `pkill -f` for any word of it would hit the program.
_MINI_SWE_AGENT = """\
export MSWEA_CONFIGURED=1 MSWEA_SILENT_STARTUP=1 MSWEA_GLOBAL_CONFIG_DIR="$AGENT_FOLDER"
export MSWEA_COST_TRACKING=ignore_errors LITELLM_LOCAL_MODEL_COST_MAP=True
/scaffold/bin/python -I -c 'import sys, yaml; yaml.dump({"run": {"task": sys.stdin.read()}}, sys.stdout)' \\
  < "$AGENT_TASK_FILE" > "$AGENT_FOLDER/task.yaml"
exec /scaffold/bin/mini --yolo --exit-immediately --cost-limit 0 --output /dev/null --model "openai/$AGENT_MODEL" \\
  -c mini.yaml -c "$AGENT_FOLDER/task.yaml" -c "environment.timeout=$AGENT_COMMAND_TIMEOUT"
"""

# The gateway waits for the endpoint and retries, so the program's own timeouts are lifted. The hint headers say which
# thread a request belongs to. WebSearch runs at the provider, and WebFetch's check would ask Anthropic about each host.
_CLAUDE_CODE = """\
export CLAUDE_CONFIG_DIR="$AGENT_FOLDER/claude" CLAUDE_CODE_TMPDIR="$AGENT_FOLDER/tmp" IS_SANDBOX=1
export ANTHROPIC_MODEL="$AGENT_MODEL" CLAUDE_CODE_SUBAGENT_MODEL="$AGENT_MODEL"
for size in OPUS SONNET HAIKU; do export "ANTHROPIC_DEFAULT_${size}_MODEL=$AGENT_MODEL"; done
[ "$AGENT_MODEL" != model ] || export CLAUDE_CODE_MAX_CONTEXT_TOKENS=200000
export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS=1
export CLAUDE_CODE_DISABLE_AUTO_MEMORY=1 CLAUDE_CODE_ATTRIBUTION_HEADER=0 CLAUDE_CODE_GATEWAY_HINT_HEADERS=1
export API_TIMEOUT_MS=86400000 API_FORCE_IDLE_TIMEOUT=0
export CLAUDE_STREAM_IDLE_TIMEOUT_MS=86400000 CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS=86400000
export BASH_DEFAULT_TIMEOUT_MS="${AGENT_COMMAND_TIMEOUT}000"
exec /scaffold/claude_agent_sdk/_bundled/claude --print --dangerously-skip-permissions \\
  --settings '{"skipWebFetchPreflight": true}' --disallowedTools WebSearch < "$AGENT_TASK_FILE"
"""

# Its plugins and apps come from the network. Without a limit on threads, a large machine would exceed the sandbox's.
_CODEX = """\
export CODEX_HOME="$AGENT_FOLDER/codex" TOKIO_WORKER_THREADS=4
mkdir -p "$CODEX_HOME"
cat > "$CODEX_HOME/config.toml" <<END
model = "$AGENT_MODEL"
model_provider = "gateway"
web_search = "disabled"
check_for_update_on_startup = false
analytics.enabled = false
features = { plugins = false, apps = false, image_generation = false }
[model_providers.gateway]
name = "gateway"
base_url = "$OPENAI_BASE_URL"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
stream_idle_timeout_ms = 86400000
stream_max_retries = 10
END
exec /scaffold/codex_cli_bin/bin/codex exec --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox - \\
  < "$AGENT_TASK_FILE"
"""

# These act only through tool calls. Anything else that they run, such as `git status`, is their housekeeping.
TOOL_CALLING_COMMANDS = (_CLAUDE_CODE, _CODEX)

SHIPPED: dict[str, dict[str, object]] = {
    "mini-swe-agent": {"agent_command": _MINI_SWE_AGENT, "agent_packages": ("mini-swe-agent==2.4.6",)},
    "claude-code": {
        "api": "messages",
        "agent_command": _CLAUDE_CODE,
        "agent_packages": ("claude-agent-sdk==0.2.205",),
        "agent_unpack": True,
    },
    "codex": {
        "api": "responses",
        "agent_command": _CODEX,
        "agent_packages": ("openai-codex-cli-bin==0.169.0",),
        "agent_unpack": True,
    },
}
