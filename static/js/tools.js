// Shows a tool call: a command as a command, an edit as a diff, and any other call as a list of its arguments.
import { el } from "./dom.js";

const MAX_COMPARED = 250_000; // Pairs of lines. A larger edit is shown as all of the old text, then all of the new.
const SUBJECT_KEYS = ["file_path", "notebook_path", "path", "url", "pattern", "query", "skill", "task_name", "description"];
const PATCH = /^\*\*\* Begin Patch\n[^]*?^\*\*\* End Patch$/m;
const TONES = { "+": "added", "-": "removed", "@": "place", "*": "place" };

const isText = (value) => typeof value === "string";
const linesOf = (text) => (text ? text.replace(/\n$/, "").split("\n") : []);
const block = (selector, text, mark) => el(selector, { tabIndex: text.length > 300 || linesOf(text).length > 10 ? 0 : -1 }, mark(text));

function parsed(text) {
  try {
    const value = JSON.parse(text);
    return value?.constructor === Object ? value : null;
  } catch {
    return null;
  }
}

// The lines of both texts, each after "-", "+" or " ", from their longest common subsequence.
function diffLines(before, after) {
  const [old, now] = [linesOf(before), linesOf(after)];
  if (old.length * now.length > MAX_COMPARED) return [...old.map((line) => `-${line}`), ...now.map((line) => `+${line}`)];
  const common = Array.from({ length: old.length + 1 }, () => new Uint32Array(now.length + 1));
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = now.length - 1; j >= 0; j--) common[i][j] = old[i] === now[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
  }
  const lines = [];
  for (let i = 0, j = 0; i < old.length || j < now.length; ) {
    if (old[i] === now[j]) lines.push(` ${old[i++]}`), j++;
    else if (j === now.length || (i < old.length && common[i + 1][j] >= common[i][j + 1])) lines.push(`-${old[i++]}`);
    else lines.push(`+${now[j++]}`);
  }
  return lines;
}

const diff = (lines, mark) => el("pre.output.diff", { tabIndex: 0 }, lines.map((line) => el(TONES[line[0]] ? `span.${TONES[line[0]]}` : "span", mark(line || " "))));

// The diffs that a call's arguments describe. The arguments that they show are removed from `given`.
function takeDiffs(given) {
  const take = (key) => [given[key], delete given[key]][0];
  const diffs = [];
  for (const [before, after] of [["old_string", "new_string"], ["old_str", "new_str"]]) {
    if (isText(given[before]) && isText(given[after])) diffs.push(diffLines(take(before), take(after)));
  }
  const isAboutAFile = ["file_path", "notebook_path", "path"].some((key) => key in given);
  for (const key of ["content", "file_text", "new_source"]) if (isAboutAFile && isText(given[key])) diffs.push(diffLines("", take(key)));
  for (const key of ["input", "patch", "diff"]) if (isText(given[key]) && (key === "diff" || PATCH.test(given[key]))) diffs.push(linesOf(take(key)));
  return diffs;
}

function command(text, mark) {
  const patch = text.match(PATCH);
  if (!patch) return block("pre.command", text, mark);
  const rest = text.slice(patch.index + patch[0].length).trim();
  return [block("pre.command", text.slice(0, patch.index).trimEnd(), mark), diff(linesOf(patch[0]), mark), rest && block("pre.command.continued", rest, mark)];
}

export function toolCall({ name, arguments: text, command: shell }, mark) {
  if (shell) return command(shell, mark);
  const given = parsed(text);
  const heading = (subject) => el("p.tool", el("b", mark(name)), subject && [" ", mark(subject)]);
  if (!given) return [heading(), PATCH.test(text) ? diff(linesOf(text), mark) : text && block("pre.output", text, mark)];
  const diffs = takeDiffs(given);
  const subjectKey = SUBJECT_KEYS.find((key) => isText(given[key]));
  const others = Object.entries(given).filter(([key]) => key !== subjectKey);
  const listed = others.map(([key, value]) => `${key}: ${isText(value) ? value : JSON.stringify(value)}`).join("\n");
  return [heading(given[subjectKey]), diffs.map((lines) => diff(lines, mark)), listed && block("pre.output", listed, mark)];
}
