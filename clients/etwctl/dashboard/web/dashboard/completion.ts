/** Completes the word before the caret in a filter. */
import { quoted } from "./selection";

/** What view_names gives. */
export interface Names {
  names: string[];
  event: string[];
  provider: string[];
  process: string[];
}

export interface Completion {
  /** Where the text that a choice replaces begins. */
  start: number;
  choices: string[];
}

const MAX_CHOICES = 12;
const OPERATORS = "== != > >= < <= contains startswith endswith in exists hasany hasall".split(" ");
const JOINERS = ["and", "or"];
/** A name, whose parts may be quoted; a text, which may be unfinished; or anything else. */
const TOKEN = /[\w.](?:\w|\.(?:"(?:[^"]|"")*"?)?)*|"(?:[^"]|"")*"?|'(?:[^']|'')*'?|[=!<>&|]+|\S/g;

/** Those that start with what was typed come first. */
function matching(all: string[], typed: string): string[] {
  const lower = typed.toLowerCase();
  const place = (name: string): number => name.toLowerCase().indexOf(lower);
  const found = all.filter((name) => place(name) >= 0);
  return found.sort((a, b) => Math.sign(place(a)) - Math.sign(place(b))).slice(0, MAX_CHOICES);
}

/** The tokens of the comparison that is being typed, without `not`. */
function comparisonOf(tokens: string[]): string[] {
  const lower = tokens.map((token) => token.toLowerCase());
  const starts = lower.map((token) => [...JOINERS, "&&", "||", "("].includes(token));
  return lower
    .slice(starts.lastIndexOf(true) + 1)
    .filter((token) => token !== "not" && token !== "!");
}

export function complete(before: string, names: Names): Completion {
  const tokens = [...before.matchAll(TOKEN)];
  const last = tokens.at(-1);
  const isOpen = last && last.index + last[0].length === before.length && /^[\w"]/.test(last[0]);
  const [typed, start] = isOpen ? [last[0], last.index] : ["", before.length];
  const [name, operator, ...values] = comparisonOf(
    tokens.slice(0, isOpen ? -1 : undefined).map(String),
  );
  const isValueDue =
    operator !== "exists" && (!values.length || ["[", ","].includes(values.at(-1)!));
  const lists = { event: names.event, provider: names.provider, process: names.process };
  const known = new Map(Object.entries({ ...lists, old_process: names.process })).get(name ?? "");
  const choices = !name
    ? matching(names.names, typed)
    : !operator
      ? OPERATORS.filter((one) => one.startsWith(typed))
      : isValueDue
        ? matching(known ?? [], typed.replaceAll('"', "")).map(quoted)
        : JOINERS.filter((one) => typed && one.startsWith(typed));
  return { start, choices: choices.includes(typed) ? [] : choices };
}
