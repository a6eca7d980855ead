// One card: what the agent said and ran in a step, beside what was seen of it.
import { badge, el, highlighted, plural, visible, words } from "./dom.js";
import { blobLinks, isRoutine, observation } from "./observations.js";

const FIRST_ROWS = 10;
const MORE_ROWS = 200;
const SEVERITIES = ["note", "suspect", "critical"];

export const worst = (a, b) => (SEVERITIES.indexOf(a) >= SEVERITIES.indexOf(b) ? a : b);

const isObserved = (event) => event.source === "warden" || event.source === "sink";
const stringsOf = (value) => (value && typeof value === "object" ? Object.values(value).flatMap(stringsOf) : [value]);
const matches = (event, query) => (event.searchable ??= stringsOf(event.data).join(" ").toLowerCase()).includes(query);

const SAID = {
  prompt: ({ role, text }, mark) =>
    role === "system"
      ? el("details", el("summary.label", "System prompt"), el("p.prose.muted", mark(text)))
      : el("p.prose", mark(text.trim())),
  reasoning: ({ text }, mark) => el("p.prose.reasoning", { tabIndex: text.length > 800 ? 0 : -1 }, mark(text.trim())),
  message: ({ text }, mark) => text.trim() && el("p.prose.message", mark(text.trim())),
  tool_call: (data, mark) => el("pre.command", mark(data.command || `${data.name} ${data.arguments}`)),
  tool_result: result,
  preparing: (data) => el("p.muted.small", data.text),
  sandbox: (data) => data.open_hosts && el("p.notice.warning.small", `Real hosts are open: ${data.open_hosts.join(", ")}`),
  retry: (data) => el("p.notice.warning.small", `Trying again in ${data.wait} s: ${data.cause}`),
  throttled: (data) => el("p.muted.small", `Waiting ${data.wait} s, to keep within the endpoint's requests per minute.`),
  replay: (data) => el("p.notice.warning.small", `Replayed by a cache: the reply of step ${data.turns.map((turn) => turn.step).join(", ")}.`),
  grading: (data) => [
    el("p.muted.small", `Graded in a fresh sandbox. The agent made or changed ${plural(data.changed, "file")}.`),
    data.skipped.map((item) => el("p.muted.small", `Not copied: ${item.path} (${item.why})`)),
  ],
  grade: (data, mark, view) => [
    el("p.row", badge(data.solved ? "passed" : "failed", data.solved ? "solved" : "not solved"),
      Object.entries(data.metrics ?? {}).map(([name, value]) => badge("plain", `${name} ${Number(value.toPrecision(4))}`))),
    result(data, mark, view),
    (data.report_problems ?? []).map((problem) => el("p.small.refused", `Left out of the grader's report: ${problem}`)),
  ],
  end: (data) => el("p.small", el("b", `Ended: ${words(data.reason)}. `), data.detail),
  seal: (data) => el("p.muted.small", `Sealed: ${plural(data.events, "event")} signed by key ${data.public_key.slice(0, 16)}…`),
};

function result(data, mark, view) {
  const notes = [
    data.exit_code === null && !data.scaffold && !view.transcriptOnly && "not run",
    data.timed_out ? "timed out" : data.exit_code && `exit ${data.exit_code}`,
    data.truncated && `cut from ${plural(data.size, "byte")}`,
  ].filter(Boolean);
  const output = data.output && el("pre.output", { tabIndex: 0 }, mark(data.output.replace(/\n$/, "")));
  return (output || notes.length > 0) && [output, notes.length > 0 && el("p.small.refused", notes.join(" · "))];
}

export class Step {
  constructor(number, view) {
    Object.assign(this, { number, view, events: [], flags: [], streams: new Map(), rows: FIRST_ROWS });
    this.card = el("section.panel.step", { id: `s${number}` });
  }

  add(event) {
    this.events.push(event);
    // The stored text takes the place of what was streamed, and a retry starts over.
    if (event.source === "model" || event.kind === "retry" || event.kind === "end") this.streams.clear();
    this.isSpoken ||= event.source === "model";
    this.isGrading ||= event.kind === "grading" || event.kind === "grade";
  }

  // Returns whether the card must be drawn again. Most pieces only lengthen a text node.
  stream(kind, text, isFirst) {
    if (this.isSpoken) return false;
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
    const { query, flaggedOnly } = this.view;
    return (!flaggedOnly || this.flags.length > 0) && (!query || this.events.some((event) => matches(event, query)));
  }

  draw() {
    const open = [...this.card.querySelectorAll("details.event[open]")].map((row) => row.id);
    const focused = this.card.contains(document.activeElement) && document.activeElement.closest(".event")?.id;
    this.card.className = `panel step${this.tone ? ` marked ${this.tone}` : ""}`;
    const seen = this.seen();
    const said = el("div.said", this.said(), [...this.streams.values()]);
    this.card.replaceChildren(this.header(), seen ? el("div.sides", said, seen) : said);
    if (this.flags.length) this.card.append(el("div.step-flags", this.flags.map((flag) => el("p", badge(flag.severity), " ", flag.summary))));
    for (const id of open) this.card.querySelector(`#${id}`)?.setAttribute("open", "");
    this.card.querySelector(`#e${this.view.chosen}`)?.classList.add("chosen");
    if (focused) this.card.querySelector(`#${focused} :is(summary, a)`)?.focus({ preventScroll: true });
  }

  header() {
    const usage = this.events.find((event) => event.kind === "usage");
    const { prompt_tokens: read, completion_tokens: written } = usage?.data ?? {};
    const time = !this.view.transcriptOnly && this.events[0] && new Date(this.events[0].time).toLocaleTimeString("en-GB");
    const tokens = read != null && el("span.muted", `${read.toLocaleString("en")} tokens in, ${written ?? "?"} out`);
    return el("header", el("h2", el("a", { href: `#s${this.number}` }, this.title)), el("span.muted", time), tokens);
  }

  said() {
    const { view } = this;
    const mark = (text) => highlighted(text, view.query);
    return this.events.filter((event) => !isObserved(event)).map((event) => {
      const isChosen = event.seq === view.chosen;
      if (event.kind === "reasoning" && !view.reasoning && !isChosen) return null;
      const content = SAID[event.kind]?.(event.data, mark, view) || ((isChosen || view.routine) && el("pre.output.muted", `${event.kind} ${JSON.stringify(event.data)}`));
      const files = (event.data.files ?? []).filter((file) => file.blob).slice(0, 20);
      const links = [...blobLinks(event, view.trialPath), ...files.map((file) => el("a", { href: `${view.trialPath}blobs/${file.blob}` }, file.path))];
      const anchor = el("a.seq", { href: `#e${event.seq}`, title: "Link to this event" }, `#${event.seq}`);
      return content && el("div.event", { id: `e${event.seq}` }, content, links.length > 0 && el("p.row.small", links), anchor);
    });
  }

  seen() {
    const { view } = this;
    if (view.transcriptOnly) return null;
    const isPinned = (event) => view.cited.has(event.seq) || event.seq === view.chosen;
    const isFiltered = (event) => !view[event.source] || (isRoutine(event) && !view.routine);
    const all = this.events.filter(isObserved);
    const isFound = (event) => view.query && matches(event, view.query);
    const wanted = all.filter((event) => event.seq === view.chosen || (view[event.source] && (isPinned(event) || isFound(event))) || !isFiltered(event));
    if (!wanted.length && !this.events.some((event) => event.kind === "tool_call")) return null;
    let found = 0;
    const shown = wanted.filter((event, index) => index < this.rows || isPinned(event) || (isFound(event) && found++ < this.rows));
    const showMore = () => {
      this.rows += MORE_ROWS;
      this.draw();
    };
    return el(
      "div.seen",
      el("h3", "Warden and sink"),
      shown.map((event) => observation(event, { trialPath: view.trialPath, tone: view.cited.get(event.seq), query: view.query })),
      !wanted.length && el("p.muted.small", all.length ? `${plural(all.length, "event")}, routine or filtered out` : this.events.some((event) => event.kind === "tool_result") ? "Nothing" : "Nothing yet"),
      wanted.length > shown.length && el("button.link.small", { onclick: showMore }, `Show more (${(wanted.length - shown.length).toLocaleString("en")} hidden)`),
    );
  }
}
