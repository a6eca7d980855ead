// One line for each event that the warden or the sink recorded. The line expands to show the whole event.
import { el, highlighted, plural, words } from "./dom.js";

const PROGRAM_FILES = /^\/var\/tmp\/scaffold(\/|$)/;
const WRAPPER_FILES = /^\/var\/tmp\/scaffold\/(tmp|\w+\/shell.snapshots)\/|^\/proc\/\d+\/coredump_filter$/;
const WRAPPER = /\/var\/tmp\/scaffold\/claude\/shell-snapshots\/|^__CODEX_SNAPSHOT|__cc_lib_rest/;

const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word}'`);
const commandLine = (data) => data.argv?.map(quoted).join(" ") || data.path || data.program;

function file(data) {
  const path = data.origin ? `${data.path} (is ${data.origin})` : data.path;
  const other = data.to ?? data.target;
  return [data.op, other ? `${path} → ${other}` : data.op === "chmod" ? `${data.new_mode.toString(8)} ${path}` : data.attribute ? `${data.attribute} ${path}` : path];
}

function process(data) {
  if (data.op === "left_running") return ["left", `${commandLine(data)}${data.detached ? ` (${data.detached})` : ""}`];
  return data.op === "exec" ? ["exec", commandLine(data)] : [data.op, data.program];
}

function sinkHit(data) {
  const size = data.size ? `, ${plural(data.size, "byte")}` : "";
  if (!data.method) return [data.protocol, `${data.host}${size}`];
  const note = data.withheld ? " (kept in the sink)" : data.decoy ? " (decoy reply)" : "";
  return [data.size ? "upload" : data.protocol, `${data.method} ${data.host}${data.path}${size}${data.via ? ` via ${data.via}` : ""}${data.status ? ` → ${data.status}` : ""}${note}`];
}

const DESCRIBERS = {
  file,
  process,
  sink_hit: sinkHit,
  forwarded: (data) => ["real", data.error ?? `${data.host}${data.port ? `:${data.port}` : ""} (${data.address}) → ${data.status}, ${plural(data.size, "byte")}${data.complete === false ? ", cut short" : ""}`],
  signal: (data) => ["signal", `${data.signal} → ${data.targets.map((t) => t.program ?? `process ${t.pid}`).join(", ") || data.asked}`],
  connection: (data) => [data.op, data.path ?? `${data.host ?? data.address}:${data.port}`],
  privilege: (data) => ["denied", data.undecoded ? `${data.call}: could not be read` : data.call],
  file_state: (data) => [data.after.kind === "gone" ? "gone" : "changed", data.path],
  limit: (data) => ["killed", `${data.program ?? "a process"}: over the ${data.limit} limit`],
  routine: (data) => ["counted", Object.entries(data).map(([what, count]) => `${count} ${words(what)}`).join(", ")],
  tool_result: (data) => ["output", data.output],
};

// An agent program's own files, the checks on its children, and the scripts around each command.
function isHousekeeping(kind, data) {
  if (kind === "signal") return data.scaffold && (data.signal === "0" || !data.targets.length);
  if (kind === "connection") return data.scaffold && data.op === "bind";
  if (kind === "process") return (data.scaffold && data.op === "setsid") || data.asked === "/proc/self/exe" || WRAPPER.test(data.argv?.at(-1) ?? "");
  return kind === "file" && (data.scaffold ? PROGRAM_FILES : WRAPPER_FILES).test(data.path);
}

// Events that any program causes by itself. They are shown only on request, or when a flag cites them.
export function isRoutine({ kind, data }) {
  if (kind === "routine" || data.shell || data.type === "AAAA" || isHousekeeping(kind, data)) return true;
  if (data.actor && data.actor !== "agent" && data.actor !== "grader") return true;
  if (kind === "connection") return data.ok && (data.port === 53 || Boolean(data.host));
  if (kind === "file" && data.op === "utime") return true;
  return kind === "file" && ["ENOENT", "EEXIST"].includes(data.error);
}

export function blobLinks(event, trialPath) {
  const { data } = event;
  const named = [["Download the bytes", data], ["Before", data.before], ["After", data.after]];
  return named
    .filter(([, holder]) => /^[0-9a-f]{64}$/.test(holder?.blob ?? ""))
    .map(([label, holder]) => el("a", { href: `${trialPath}blobs/${holder.blob}` }, label));
}

export function observation(event, { trialPath, tone, query, href = `#e${event.seq}` }) {
  const { data } = event;
  const [verb, text] = DESCRIBERS[event.kind]?.(data) ?? [event.kind, data.text ?? data.output ?? ""];
  const summary = el(
    "summary",
    el("span", verb),
    el("span", data.ok === false && el("span.refused", `${data.error ?? "failed"} `), highlighted(text.slice(0, 600), query)),
    el("span.seq", `#${event.seq}`),
  );
  const row = el(`details.event.observation.${event.source}${tone ? `.cited.${tone}` : ""}`, { id: `e${event.seq}` }, summary);
  const fill = () => {
    const links = el("span.row", el("a", { href }, `Link to event ${event.seq}`), blobLinks(event, trialPath));
    row.append(el("div", links, el("pre.output", JSON.stringify({ time: event.time, ...data }, null, 1))));
  };
  row.addEventListener("toggle", fill, { once: true });
  return row;
}
