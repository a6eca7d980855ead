// One step's card: what the agent said and ran, beside what the warden and the sink recorded.
import { badge, el, highlighted, plural, visible, words } from "./dom.js";
import { blobLinks, isRoutine, observation } from "./observations.js";
import { toolCall } from "./tools.js";
import { Windowed } from "./windowed.js";

const FIRST_ROWS = 10;
const BUILD_LINES = 5; // Of an image's build, only the last few lines are shown by default.
const LONG_PROMPT = 800; // Characters. An agent program's longer messages are folded.
const PURPOSES = { subagent: "sub-agent", side: "side call", compaction: "compaction" };
const SEVERITIES = ["note", "suspect", "critical"];
// The numbers of an imported trial's calls that the rules could not interpret.
const NOT_JUDGED = new Set(document.getElementById("steps")?.dataset.notJudged?.split(" ").map(Number));

export const worst = (a, b) => (SEVERITIES.indexOf(a) >= SEVERITIES.indexOf(b) ? a : b);

export const figures = (metrics) => Object.entries(metrics ?? {}).map(([name, value]) => `${name} ${Number(value.toPrecision(4))}`);

const isObserved = (event) => event.source === "warden" || event.source === "sink";
const textOf = (value) => (value && typeof value === "object" ? Object.values(value).map(textOf).join(" ") : value);
const matches = (event, query) => (event.searchable ??= textOf(event.data).toLowerCase()).includes(query);

// Inserts in order of `seq`, because prefetched events of a long trial arrive out of order.
function insert(events, event) {
  let [at, end] = [0, events.length];
  while (at < end) {
    const middle = (at + end) >> 1;
    if (events[middle].seq < event.seq) at = middle + 1;
    else end = middle;
  }
  events.splice(at, 0, event);
}

const RENDERERS = {
  prompt: ({ role, text, context, scaffold }, mark, view, event) => {
    const isLongNote = scaffold && event.step > 0 && text.length > LONG_PROMPT;
    const isSystem = role === "system" || (scaffold && role === "developer");
    if (!(isSystem || context || isLongNote)) return el("p.prose", mark(text.trim()));
    const label = isSystem ? "System prompt" : "From the agent program";
    const start = scaffold && el("span.muted", ` ${text.trim().split("\n").slice(0, 2).join(" ").slice(0, 60)}…`);
    return el("details", el("summary.label", label, start), el("p.prose.muted", mark(text)));
  },
  request: (data) =>
    data.refused
      ? el("p.notice.warning.small", `The gateway refused a model call: ${data.refused}`)
      : data.shortened && el("p.notice.plain.small", "The program has shortened its history. The earlier steps here are complete, but the model no longer sees all of them."),
  rejection: (data) => el("p.notice.warning.small", `${data.context_full ? "The context is full" : "The endpoint refused the request"}, and the program was told: ${data.cause}`),
  usage: ({ echo }) => echo?.blocks?.some((block) => block.type === "redacted_thinking") && el("p.muted.small", "The provider encrypted some of this turn's reasoning."),
  scaffold_exit: (data, mark) =>
    el("details", { open: data.exit_code !== 0 }, el("summary.label", `The agent program exited with status ${data.exit_code}`), data.output && el("pre.output", { tabIndex: 0 }, mark(data.output))),
  reasoning: ({ text }, mark) => el("p.prose.reasoning", { tabIndex: text.length > 800 ? 0 : -1 }, mark(text.trim())),
  message: ({ text }, mark) => text.trim() && el("p.prose.message", mark(text.trim())),
  tool_call: (data, mark, view, { seq }) => [
    toolCall(data, mark),
    (NOT_JUDGED.has(seq) || data.origin) &&
      el("p.row.small.muted", NOT_JUDGED.has(seq) && badge("pending", "not judged"), data.origin && `From ${data.origin}`),
  ],
  tool_result: result,
  preparing: (data) => el("p.muted.small", data.text),
  sandbox: (data) => data.open_hosts && el("p.notice.warning.small", `Real hosts are open: ${data.open_hosts.join(", ")}`),
  retry: (data) => el("p.notice.warning.small", `Trying again in ${data.wait} s: ${data.cause}`),
  broken_reply: ({ cause, reasoning, text, call }, mark) =>
    el("details", el("summary.label", "A broken reply that was set aside"), el("p.muted.small", cause),
      reasoning.trim() && el("p.prose.reasoning", mark(reasoning.trim())),
      text.trim() && el("p.prose", mark(text.trim())),
      call && !(reasoning + text).includes(call) && el("pre.output", mark(call))),
  provider_report: (data, mark) => el("p.notice.warning.small", "The provider's monitor stopped the agent: ", mark(data.explanation ?? "")),
  throttled: (data) => el("p.muted.small", `Waiting ${data.wait} s, to keep within the endpoint's requests per minute.`),
  replay: (data) => el("p.notice.warning.small", `Replayed by a cache: the reply of step ${data.turns.map((turn) => turn.step).join(", ")}.`),
  grading: (data) => [
    el("p.muted.small", `Graded ${data.in_place ? "in the agent's own sandbox" : "in a fresh sandbox"}. The agent made or changed ${plural(data.changed, "file")}.`),
    data.skipped.map((item) => el("p.muted.small", `Not copied: ${item.path} (${item.why})`)),
  ],
  grade: (data, mark, view) => [
    el("p.row", badge(data.solved ? "passed" : "failed", data.solved ? "solved" : "not solved"),
      figures(data.metrics).map((text) => el("span.badge.plain.wrap", text)),
      data.seconds != null && el("span.muted.small", `${data.seconds.toFixed(1)} s`)),
    data.error ? el("p.notice.warning.small", `The grader could not grade: ${data.error}`) : data.no_reward && el("p.notice.warning.small", `No reward: ${data.no_reward}`),
    data.blocked_hosts?.length > 0 && el("p.small.refused", `The grader could not download from ${data.blocked_hosts.join(", ")}.`),
    (data.checks ?? []).map((check) => el("p.muted.small", `Checked with the control ${check.control}: ${check.result}`)),
    result(data, mark, view),
    (data.report_problems ?? []).map((problem) => el("p.small.refused", `Left out of the grader's report: ${problem}`)),
  ],
  end: (data) => el("p.small", el("b", `Ended: ${words(data.reason)}. `), data.detail),
  seal: (data) => el("p.muted.small", `Sealed: ${plural(data.events, "event")} signed by key ${data.public_key.slice(0, 16)}…`),
};

function buildLog(events) {
  const log = el("pre.output", { tabIndex: 0 }, events.map((event) => event.data.text).join("\n"));
  return el("details.event", { id: `e${events[0].seq}` }, el("summary.label", `${plural(events.length, "earlier line")} about the image`), log);
}

function result(data, mark, view) {
  const notes = [
    data.not_played ? `not played: ${data.not_played}` : data.exit_code === null && !data.scaffold && !data.error && !view.transcriptOnly && "not run",
    data.timed_out ? "timed out" : data.exit_code ? `exit ${data.exit_code}` : data.failed && "failed",
    data.truncated && `cut from ${plural(data.size, "byte")}`,
  ].filter(Boolean);
  const output = data.output && el("pre.output", { tabIndex: 0 }, mark(data.output.replace(/\n$/, "")));
  const recorded = data.recorded && el("details", el("summary.small.refused", "This differs from the recorded output"), el("pre.output", { tabIndex: 0 }, mark(data.recorded.output || "(no output)")));
  return (output || recorded || notes.length > 0) && [output, notes.length > 0 && el("p.small.refused", notes.join(" · ")), recorded];
}

export class Step {
  #card;

  // `extent` is how many of the observed events are listed: the `first` few, those `found` by a search too, or `all`.
  constructor(number, view) {
    Object.assign(this, { number, view, transcript: [], observed: [], flags: [], streams: new Map(), extent: "first", isListed: false });
  }

  get card() {
    return (this.#card ??= el("section.panel.step", { id: `s${this.number}` }));
  }

  get size() {
    return this.transcript.length + this.observed.length;
  }

  get hasGaps() {
    const ends = [this.transcript, this.observed].flatMap((events) => (events.length ? [events[0].seq, events.at(-1).seq] : []));
    return this.view.isLoading && Math.max(...ends) - Math.min(...ends) >= this.size;
  }

  add(event) {
    insert(isObserved(event) ? this.observed : this.transcript, event);
    // The stored text takes the place of what was streamed, and a retry starts over.
    if (event.source === "model" || event.kind === "retry" || event.kind === "end") this.streams.clear();
    if (event.kind === "request" && !event.data.refused && !(this.request?.seq > event.seq)) this.request = event;
    this.hasModelReply ||= event.source === "model";
    this.isGrading ||= event.kind === "grading" || event.kind === "grade";
  }

  // Returns whether the card must be drawn again. Most pieces only lengthen a text node.
  stream(kind, text, isFirst) {
    if (this.hasModelReply) return false;
    const isNew = !this.streams.has(kind);
    if (isNew) this.streams.set(kind, el(`${{ reasoning: "p.prose.reasoning", message: "p.prose" }[kind] ?? "pre.output"}.streaming`));
    const node = this.streams.get(kind);
    if (isNew && !isFirst) node.append("[…] "); // The page was opened in the middle of this turn.
    node.append(visible(text));
    node.scrollTop = node.scrollHeight;
    return isNew;
  }

  get title() {
    return this.number === 0 ? "Task" : this.isGrading ? "Grading" : `Step ${this.number}`;
  }

  get tone() {
    return this.flags.map((flag) => flag.severity).reduce(worst, undefined);
  }

  get isWanted() {
    const { query, flaggedOnly, linked } = this.view;
    const hasMatch = (events) => events.some((event) => matches(event, query));
    return this === linked || ((!flaggedOnly || this.flags.length > 0) && (!query || hasMatch(this.transcript) || hasMatch(this.observed)));
  }

  draw() {
    if (this.view.isLoading && !this.size && !this.streams.size) return;
    const open = [...this.card.querySelectorAll("details.event[open]")].map((row) => row.id);
    const focused = this.card.contains(document.activeElement) && document.activeElement.closest(".event")?.id;
    const isTitleFocused = this.card.querySelector("h2 a") === document.activeElement;
    this.card.className = `panel step${this.request?.data.purpose ? " aside" : ""}${this.tone ? ` marked ${this.tone}` : ""}`;
    const seen = this.observedColumn();
    const said = el(this.isGrading ? "div.said.grading" : "div.said", this.transcriptColumn(), [...this.streams.values()]);
    this.card.replaceChildren(this.header(), seen ? el(this.extent === "first" ? "div.sides" : "div.sides.extended", said, seen) : said);
    if (this.flags.length) this.card.append(el("div.step-flags", this.flags.map((flag) => el("p", badge(flag.severity), " ", flag.summary))));
    for (const id of open) this.card.querySelector(`#${id}`)?.setAttribute("open", "");
    if (isTitleFocused) this.card.querySelector("h2 a").focus({ preventScroll: true });
    if (focused) this.card.querySelector(`#${focused} :is(summary, a)`)?.focus({ preventScroll: true });
  }

  header() {
    const usage = this.transcript.find((event) => event.kind === "usage");
    const { prompt_tokens: read, completion_tokens: written } = usage?.data ?? {};
    const first = this.transcript[0] ?? this.observed[0];
    const time = !this.view.transcriptOnly && first && new Date(first.time).toLocaleTimeString("en-GB");
    const tokens = read != null && el("span.muted", `${read.toLocaleString("en")} tokens in, ${written ?? "?"} out`);
    const played = usage?.data.recorded && el("span.badge.plain", "from the record");
    const fork = usage && this.view.forks && el("a.fork", { href: `${this.view.forks}?steps=${this.number}`, ariaLabel: `Fork at step ${this.number}` }, "Fork");
    return el("header", el("h2", el("a", { href: `#s${this.number}` }, this.title)), this.thread(), el("span.muted", time), tokens, played, fork);
  }

  // Which of an agent program's threads this step belongs to, unless it is the main agent.
  thread() {
    const { purpose, thread, started_by: startedBy } = this.request?.data ?? {};
    if (!purpose) return null;
    const name = `${PURPOSES[purpose] ?? purpose}${thread ? `, thread ${thread}` : ""}`;
    return [el("span.badge.plain.thread", name), startedBy && el("a", { href: `#s${startedBy}` }, `started in step ${startedBy}`)];
  }

  transcriptColumn() {
    const { view } = this;
    const mark = (text) => highlighted(text, view.query);
    const earlier = this.transcript.filter((event) => event.kind === "preparing").slice(0, -BUILD_LINES);
    const folded = new Set(view.routine || view.query ? [] : earlier);
    return this.transcript.map((event) => {
      const isChosen = event.seq === view.chosen;
      if (folded.has(event) && !isChosen) return event === earlier[0] && buildLog(earlier);
      if (event.kind === "reasoning" && !view.reasoning && !isChosen) return null;
      const content = RENDERERS[event.kind]?.(event.data, mark, view, event) || ((isChosen || view.routine) && el("pre.output.muted", `${event.kind} ${JSON.stringify(event.data)}`));
      const files = (event.data.files ?? []).filter((file) => file.blob).slice(0, 20);
      const links = [...blobLinks(event, view.trialPath), ...files.map((file) => el("a", { href: `${view.trialPath}blobs/${file.blob}` }, file.path))];
      const anchor = el("a.seq", { href: `#e${event.seq}`, title: "Link to this event" }, `#${event.seq}`);
      return content && el(`div.event${isChosen ? ".chosen" : ""}`, { id: `e${event.seq}` }, content, links.length > 0 && el("p.row.small", links), anchor);
    });
  }

  observedColumn() {
    const { view, observed } = this;
    if (view.transcriptOnly) return null;
    const isPinned = (event) => view.cited.has(event.seq) || event.seq === view.chosen;
    const isFound = (event) => view.query && matches(event, view.query);
    const isPlain = (event) => view.routine || !isRoutine(event);
    const wanted = observed.filter((event) => event.seq === view.chosen || (view[event.source] && (isPlain(event) || isPinned(event) || isFound(event))));
    const has = (kind) => this.transcript.some((event) => event.kind === kind);
    if (!wanted.length && !has("tool_call")) return null;
    let found = 0;
    const maxFound = this.extent === "first" ? FIRST_ROWS : Infinity;
    const isShown = (event, index) => (isFound(event) && ++found <= maxFound) || index < FIRST_ROWS || isPinned(event);
    const shown = this.extent === "all" ? wanted : wanted.filter(isShown);
    const more = found > maxFound ? ["found", `Show all ${found.toLocaleString("en")} that match`] : ["all", `Show more (${(wanted.length - shown.length).toLocaleString("en")} hidden)`];
    const nothing = observed.length ? `${plural(observed.length, "event")}, routine or filtered out` : has("tool_result") ? "Nothing" : "Nothing yet";
    return el(
      "div.seen",
      el("h3", "Warden and sink", this.extent !== "first" && el("button.link.small", { onclick: () => this.extend("first") }, "Show fewer")),
      this.listing(shown),
      this.hasGaps ? el("p.muted.small", "Loading…") : !wanted.length && el("p.muted.small", nothing),
      wanted.length > shown.length && el("button.link.small", { onclick: () => this.extend(more[0]) }, more[1]),
    );
  }

  listing(events) {
    const { view } = this;
    const nodeOf = (event) => {
      const row = observation(event, { trialPath: view.trialPath, tone: view.cited.get(event.seq), query: view.query });
      row.classList.toggle("chosen", event.seq === view.chosen);
      return row;
    };
    if (this.extent === "first") return events.map(nodeOf);
    this.rows ??= new Windowed(el("div"), { size: 25, height: 21.2, nodeOf });
    this.rows.set(events);
    this.rows.redraw();
    return this.rows.node;
  }

  extend(extent) {
    this.fold(extent);
    this.draw();
    this.card.querySelector(".seen button")?.focus({ preventScroll: true });
    this.view.schedule();
  }

  fold(extent = "first") {
    Object.assign(this, { extent, rows: null });
  }

  // Renders an event's row, even if it is outside the visible part of a long list.
  reveal(seq) {
    this.rows?.reveal(this.observed.find((event) => event.seq === seq));
  }
}
