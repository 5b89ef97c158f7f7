/** A query as the YAML of a session's metric or trigger, indented to go among that session's keys. */
import { durationNs, hasSpan, type StatsQuery } from "./query";

const SHORTEST_WINDOW_NS = 100e6;
const PLAIN = /^(?!(?:null|true|false|yes|no|on|off|y|n)$)[a-z\d][\w./()-]*$/i;
/** YAML refuses these, or takes them for line breaks, unless they are escaped. */
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Noncharacter_Code_Point}]/gu;

function scalar(text: string): string {
  if (PLAIN.test(text)) return text;
  if (!text.match(UNPRINTABLE)) return `'${text.replaceAll("'", "''")}'`;
  const escape = (character: string): string =>
    `\\U${character.codePointAt(0)!.toString(16).padStart(8, "0")}`;
  return `"${text.replace(/["\\]/g, "\\$&").replace(UNPRINTABLE, escape)}"`;
}

/** Leaves out what is empty. */
function settings(members: Record<string, string | string[]>): string[] {
  return Object.entries(members).flatMap(([key, value]) =>
    !value.length
      ? []
      : `${key}: ${Array.isArray(value) ? `[${value.map(scalar).join(", ")}]` : scalar(value)}`,
  );
}

const indented = (lines: string[]): string[] => lines.map((line) => `  ${line}`);
const block = (key: string, lines: string[]): string[] => [`${scalar(key)}:`, ...indented(lines)];
const inSession = (lines: string[]): string => `${indented(indented(lines)).join("\n")}\n`;

function queryBlock(name: string, query: StatsQuery): string[] {
  const { event, where, start, stop, key, stop_key, timeout, by, value } = query;
  const every = durationNs(query.every) < SHORTEST_WINDOW_NS ? "100ms" : query.every;
  return block(
    "queries",
    block(name, [
      ...settings({ events: event, where }),
      ...(hasSpan(query) ? block("span", settings({ start, stop, key, stop_key, timeout })) : []),
      ...settings({ by, values: value, every }),
    ]),
  );
}

export function metricYaml(name: string, query: StatsQuery): string {
  return inSession(queryBlock(name, query));
}

const comparableValue = ({ value }: StatsQuery): string | undefined =>
  value.find((one) => !/^histogram\b|\(\s*time\s*\)$/i.test(one));

/** A condition for people to adjust. */
export function exampleCondition(query: StatsQuery): string {
  const value = comparableValue(query) ?? "count";
  const isDuration = /^(?!count|distinct).*\(\s*duration\s*\)$/i.test(value);
  return `${value} > ${isDuration ? "100ms" : /^cpu_percent$/i.test(value) ? 80 : 100}`;
}

/** `has` says what the session has already, of that which a trigger needs. */
export function triggerYaml(
  name: string,
  query: StatsQuery,
  when: string,
  has: { history: boolean; snapshots: boolean },
): string {
  const value = comparableValue(query) ? query.value : [...query.value, "count"];
  return inSession([
    ...(has.history ? [] : ["history: 64MiB"]),
    ...(has.snapshots ? [] : ["snapshots: {folder: snapshots/}"]),
    ...queryBlock(name, { ...query, value, every: query.every || "1s" }),
    ...block("triggers", block(name, settings({ query: name, when, before: "30s", after: "5s" }))),
  ]);
}
