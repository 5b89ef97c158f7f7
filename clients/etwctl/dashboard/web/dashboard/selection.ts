/** The one selection that all screens show. It lives in the URL's fragment, so that reloading,
 * sharing a link and going back work. */
import { useEffect, useMemo, useState } from "preact/hooks";
import type { Query } from "./api";
import { parseTime, timeText, type Range } from "./time";

export interface Selection {
  /** The `id` of a screen in screens.tsx. */
  screen: string;
  /** "session:NAME", "machine:NUMBER" for the dashboard's files, or "snapshot:NAME". */
  source: string;
  /** Absent: all of a trace, or the present of a session. */
  range?: Range;
  pid?: number;
  /** The process's name, which tells apart processes that had the same pid. */
  process?: string;
  tid?: number;
  /** As docs/filters.md describes. */
  filter: string;
  /** Plain words, each of which an event must have. */
  search: string;
  /** The selected event: the first at a time, or one row of that time. */
  at?: bigint;
  row?: number;
  /** The first event in sight. Absent: the list shows the selected one. */
  scroll?: { at: bigint; row?: number };
  /** The screens' own parameters, such as a query's, under any names that are not used above. */
  own: Record<string, string[]>;
}

/** A member that is given as undefined is cleared. `own` is merged, and an empty list removes. */
export type Change = Partial<Selection>;

export const NO_PROCESS: Change = { pid: undefined, process: undefined, tid: undefined };
export const NO_NARROWING: Change = { ...NO_PROCESS, filter: "", search: "" };
export const NO_PLACE: Change = { at: undefined, row: undefined, scroll: undefined };

const NAMES = "screen source from until pid process tid filter search at row scroll".split(" ");
const NO_TIMES = { from: [], until: [] };
const CHANGED = "selectionchange";
/** Windows cuts a new process's name to this length, until its image is loaded. */
const CUT_NAME_CHARACTERS = 14;

function parse(hash: string): Selection {
  const given = new URLSearchParams(hash.slice(1));
  const text = (name: string): string => given.get(name) ?? "";
  const number = (name: string): number | undefined =>
    /^\d{1,15}$/.test(text(name)) ? Number(text(name)) : undefined;
  const [from, until] = [parseTime(text("from")), parseTime(text("until"))];
  const [, scrollTime = "", scrollRow] = /^(.*Z)(\d{1,15})?$/.exec(text("scroll")) ?? [];
  const scrollAt = parseTime(scrollTime);
  const range =
    from !== undefined && until !== undefined && from < until ? { from, until } : undefined;
  /* Times that make no range, as typed ones may, stay in the URL so that they can be mended. */
  const isOwn = (name: string): boolean => !NAMES.includes(name) || (!range && name in NO_TIMES);
  const others = [...given.keys()].filter(isOwn);
  return {
    screen: text("screen"),
    source: text("source"),
    range,
    pid: number("pid"),
    process: text("process") || undefined,
    tid: number("tid"),
    filter: text("filter"),
    search: text("search"),
    at: parseTime(text("at")),
    row: number("row"),
    scroll:
      scrollAt === undefined
        ? undefined
        : { at: scrollAt, row: scrollRow ? Number(scrollRow) : undefined },
    own: Object.fromEntries(others.map((name) => [name, given.getAll(name)])),
  };
}

export function hasBadRange({ own }: Selection): boolean {
  return !!(own.from?.join("") || own.until?.join(""));
}

function format({ range, at, scroll, own, ...plain }: Selection): string {
  const all = {
    ...plain,
    at,
    scroll: scroll && `${timeText(scroll.at)}${scroll.row ?? ""}`,
    ...own,
    ...range,
  };
  const pairs = Object.entries(all).flatMap(([name, values]) =>
    [values ?? []]
      .flat()
      .filter((value) => value !== "")
      .map((value) => [name, typeof value === "bigint" ? timeText(value) : String(value)]),
  );
  return `#${new URLSearchParams(pairs).toString().replaceAll("%3A", ":")}`;
}

/** The `href` of the present selection with a change. Times and ids mean nothing in another source,
 * so changing that clears them. */
export function link(change: Change): string {
  const now = parse(location.hash);
  const isElsewhere = now.source && change.source && change.source !== now.source;
  const isOtherList = Object.keys(NO_NARROWING).some(
    (name) => name in change && change[name as keyof Change] !== now[name as keyof Change],
  );
  return format({
    ...now,
    ...(isElsewhere && { ...NO_PROCESS, range: undefined }),
    ...(isOtherList && { scroll: undefined }),
    ...((isElsewhere || "range" in change || "at" in change) && NO_PLACE),
    ...change,
    own: { ...now.own, ...("range" in change && NO_TIMES), ...change.own },
  });
}

/** Goes to link(change). With `replace`, as for each step of a gesture, Back skips the last state. */
export function select(change: Change, { replace = false } = {}): void {
  const hash = link(change);
  if (hash === location.hash) return;
  history[replace ? "replaceState" : "pushState"](null, "", hash);
  dispatchEvent(new Event(CHANGED));
}

/** As the URL has it. A screen gets it from the shell, with the defaults filled in. */
export function useSelection(): Selection {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const update = (): void => setHash(location.hash);
    const events = ["hashchange", "popstate", CHANGED];
    for (const name of events) addEventListener(name, update);
    update();
    return () => events.forEach((name) => removeEventListener(name, update));
  }, []);
  return useMemo(() => parse(hash), [hash]);
}

export const sessionSource = (session: string): string => `session:${session}`;

export function sessionOf({ source }: Pick<Selection, "source">): string | undefined {
  return /^session:(.+)/s.exec(source)?.[1];
}

/** As a filter spells it. A filter reads text whose backslashes are all doubled with single ones. */
export function quoted(text: string): string {
  const escaped = /[^\\]\\\\/.test(text) ? text.replaceAll("\\", "\\\\") : text;
  return `"${escaped.replaceAll('"', '""')}"`;
}

function processFilter({ pid, process, tid }: Selection): string {
  const start = process?.slice(0, CUT_NAME_CHARACTERS);
  const terms = [
    pid !== undefined && `pid == ${pid}`,
    start && `process ${start === process ? "==" : "startswith"} ${quoted(start)}`,
    tid !== undefined && `tid == ${tid}`,
  ];
  return terms.filter(Boolean).join(" and ");
}

/** The words of a search. Quotes make one of several. */
export function wordsOf(search: string): string[] {
  return [...search.matchAll(/"([^"]+)"|[^\s"]+/g)].map(([word, phrase]) => phrase ?? word);
}

function searchFilter(search: string): string {
  const anywhere = (word: string): string => {
    const ids = /^[1-9]\d{0,8}$/.test(word) ? [`pid == ${word}`, `tid == ${word}`] : [];
    return `(${[...ids, `anywhere contains ${quoted(word)}`].join(" or ")})`;
  };
  return wordsOf(search).map(anywhere).join(" and ");
}

/** The filters that an event of the selection passes, the cheapest first. */
export function filtersOf(selection: Selection): string[] {
  const all = [processFilter(selection), selection.filter, searchFilter(selection.search)];
  return all.filter((filter) => filter.trim());
}

/** The same as one filter, which also has `more`; "" selects everything. */
export function filterOf(selection: Selection, more = ""): string {
  const all = [...filtersOf(selection), more].filter((filter) => filter.trim());
  return all.length === 1 ? all.join() : all.map((filter) => `(${filter})`).join(" and ");
}

export function rangeQuery(range?: Range): Query {
  return range ? { from: timeText(range.from), until: timeText(range.until) } : {};
}

/** The parameters that point /api/v1/stats at the selection's source and range. For a session's
 * present, the stream goes on until it is aborted. Any other ends with its last table. */
export function statsSourceQuery(selection: Selection): Query {
  const session = sessionOf(selection);
  if (session && !selection.range) return { session };
  return { source: selection.source, ...rangeQuery(selection.range) };
}
