/** A query of the Statistics screen: how the URL keeps it, and the ones to start from. */
import type { NamedQuery, Query } from "../api";
import { filterOf, type Selection } from "../selection";

export const LISTS = ["by", "value", "event", "start", "stop", "key", "stop_key"] as const;
/** `query` names one of the session's queries whose settings are hidden, and goes only with `top`. */
export const TEXTS = ["where", "every", "top", "timeout", "query"] as const;

/** Its members are named as the parameters of /api/v1/stats are. */
export type StatsQuery = Record<(typeof LISTS)[number], string[]> &
  Record<(typeof TEXTS)[number], string>;

/** As `every`: a length that suits the range. */
export const AUTO = "auto";

const DURATION_UNITS: [string, number][] = [
  ["d", 86400e9],
  ["h", 3600e9],
  ["m", 60e9],
  ["s", 1e9],
  ["ms", 1e6],
  ["us", 1e3],
  ["ns", 1],
];
const WINDOWS_IN_A_RANGE = 120;
const WINDOW_SECONDS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30];
const WINDOW_MINUTES = [1, 2, 5, 10, 30, 60, 360, 1440];

export function statsQuery(members: Partial<StatsQuery>): StatsQuery {
  const empty = [...LISTS.map((name) => [name, []]), ...TEXTS.map((name) => [name, ""])];
  const query = { ...(Object.fromEntries(empty) as StatsQuery), ...members };
  return query.value.length || query.query ? query : { ...query, value: ["count"] };
}

export const READY_MADE: [title: string, query: StatsQuery][] = [
  ["Events by kind", statsQuery({ by: ["provider", "event"] })],
  ["Events over time", statsQuery({ by: ["event"], every: AUTO })],
  ["CPU by process", statsQuery({ by: ["process"], value: ["cpu_percent"], every: AUTO })],
  [
    "Samples by module",
    statsQuery({ event: ["PerfInfo/SampledProfile"], where: "pid != 0", by: ["module"] }),
  ],
  [
    "Slow operations",
    statsQuery({
      where: "duration exists",
      by: ["event"],
      value: ["p99(duration)", "max(duration)", "count", "histogram(duration)"],
    }),
  ],
  [
    "Disk by file",
    statsQuery({
      event: ["DiskIo/Read", "DiskIo/Write"],
      by: ["path"],
      value: ["sum(fields.TransferSize)", "count", "p99(duration)"],
    }),
  ],
  ["Process starts", statsQuery({ event: ["Process/Start"], by: ["process"] })],
];

/** The items of a list with commas between them, where quotes may hold commas. */
export function splitList(text: string): string[] {
  const items = text.match(/(?:"[^"]*"|'[^']*'|[^,])+/g) ?? [];
  return items.map((item) => item.trim()).filter(Boolean);
}

/** For Selection.own. */
export function ownOf(query: StatsQuery): Selection["own"] {
  return Object.fromEntries(
    [...LISTS, ...TEXTS].map((name) => [name, [query[name]].flat().filter(Boolean)]),
  );
}

export function queryOf({ own }: Selection): StatsQuery {
  if (![...LISTS, ...TEXTS].some((name) => own[name]?.length)) return READY_MADE[0]![1];
  const names = (name: string): string[] => own[name]?.flatMap(splitList) ?? [];
  return statsQuery({
    ...Object.fromEntries(LISTS.map((name) => [name, own[name] ?? []])),
    ...Object.fromEntries(TEXTS.map((name) => [name, own[name]?.[0] ?? ""])),
    by: names("by"),
    value: names("value"),
  });
}

export const isSameQuery = (a: StatsQuery, b: StatsQuery): boolean =>
  JSON.stringify(ownOf(a)) === JSON.stringify(ownOf(b));

export const hasSpan = ({ start, stop, key, stop_key, timeout }: StatsQuery): boolean =>
  [start, stop, key, stop_key, timeout].some((setting) => setting.length);

/** As a configuration spells it, exactly: 1500ms. Empty for 0. */
export function durationSetting(ns: number): string {
  const [unit, size] = DURATION_UNITS.find(([, size]) => ns % size === 0) ?? ["ns", 1];
  return ns ? `${ns / size}${unit}` : "";
}

/** NaN if it is not a duration. */
export function durationNs(text: string): number {
  const parts = [...text.toLowerCase().matchAll(/([\d.]+)\s*([a-z]+)/g)].map(
    ([, number, unit]) => Number(number) * (new Map(DURATION_UNITS).get(unit ?? "") ?? NaN),
  );
  return parts.length ? parts.reduce((sum, part) => sum + part) : NaN;
}

export function fromNamed({ events, where, by, values, every_ns, span }: NamedQuery): StatsQuery {
  return statsQuery({
    event: events,
    where,
    by: by.flatMap(splitList),
    value: values.flatMap(splitList),
    every: durationSetting(Number(every_ns)),
    ...(span && { start: span.start, stop: span.stop, key: span.key, stop_key: span.stop_key }),
    timeout: durationSetting(Number(span?.timeout_ns ?? 0)),
  });
}

function suitableWindow(rangeNs: number | undefined): string {
  if (rangeNs === undefined) return "1s";
  const lengths = [...WINDOW_SECONDS, ...WINDOW_MINUTES.map((minutes) => minutes * 60)].map(
    (seconds) => Math.round(seconds * 1e9),
  );
  return durationSetting(
    lengths.find((ns) => rangeNs / ns <= WINDOWS_IN_A_RANGE) ?? lengths.at(-1)!,
  );
}

/** What is run and copied: the query, narrowed by the selection. `rangeNs` is absent when live. */
export function narrowed(query: StatsQuery, selection: Selection, rangeNs?: number): StatsQuery {
  if (query.query) return statsQuery({ query: query.query, top: query.top });
  const every = query.every.toLowerCase() === AUTO ? suitableWindow(rangeNs) : query.every;
  return { ...query, every, where: filterOf(selection, query.where) };
}

/** For /api/v1/stats. A request has few parameters, so names share one. */
export function parametersOf(query: StatsQuery, usualTop: number): Query {
  const joined = (["by", "value", "key", "stop_key"] as const).map((name) => [
    name,
    query[name].join(","),
  ]);
  const all: Query = {
    ...query,
    ...(Object.fromEntries(joined) as Query),
    top: query.top || usualTop,
    columns: true,
  };
  return Object.fromEntries(Object.entries(all).filter(([, value]) => value !== ""));
}
