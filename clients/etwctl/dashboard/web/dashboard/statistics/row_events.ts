/** The selection that shows the events behind one row of a query's results. */
import { NO_PLACE, quoted, type Change, type Selection } from "../selection";
import { instant } from "../time";
import { isGroup } from "./cells";
import { hasSpan, type StatsQuery } from "./query";
import type { Cell, ResultColumn, ResultRow, ResultTable } from "./results";

/** No filter can say which group of these an event is in. */
const UNFILTERED_NAMES = ["function", "stack"];
const CPU_EVENTS = ["Thread/CSwitch", "PerfInfo/SampledProfile"];

function joined(filters: string[], operator: "and" | "or"): string {
  const needsParentheses = (filter: string): boolean =>
    filters.length > 1 && operator === "and" && /\bor\b|\|\|/i.test(filter);
  return filters.map((one) => (needsParentheses(one) ? `(${one})` : one)).join(` ${operator} `);
}

function wildcardTerms(name: string, wildcard: string): string[] {
  const parts = wildcard.split("*");
  const operator = (index: number): string =>
    parts.length === 1
      ? "=="
      : !index
        ? "startswith"
        : parts[index + 1] === undefined
          ? "endswith"
          : "contains";
  return parts.flatMap((part, index) => (part ? `${name} ${operator(index)} ${quoted(part)}` : []));
}

/** Empty if the patterns match every event. */
function patternsFilter(patterns: string[]): string {
  const alternatives = patterns.map((pattern) => {
    const [, provider = "*", event = pattern] = /^(.*?[^:]):(?!:)(.*)$/s.exec(pattern) ?? [];
    return [...wildcardTerms("provider", provider), ...wildcardTerms("event", event)].join(" and ");
  });
  return alternatives.includes("") ? "" : joined(alternatives, "or");
}

function groupTerm({ name, unit }: ResultColumn, cell: Cell | undefined): string {
  if (cell == null || Array.isArray(cell)) return `${name} not exists`;
  if (unit === "nanoseconds" && name.toLowerCase() === "duration") return `duration_ns == ${cell}`;
  return `${name} == ${typeof cell === "string" ? quoted(cell) : cell}`;
}

/** Undefined: no filter picks them. For spans it picks all the stops of the group, since the list of
 * events has no spans, and so cannot test their durations. */
export function eventsOf(
  row: ResultRow,
  table: ResultTable,
  query: StatsQuery,
  selection: Selection,
): Change | undefined {
  const { by, values } = table.columns;
  const isUnfiltered = ({ name, unit }: ResultColumn): boolean =>
    UNFILTERED_NAMES.includes(name.toLowerCase()) || (hasSpan(query) && unit === "nanoseconds");
  if (query.query || !isGroup(row, table) || by.some(isUnfiltered)) return undefined;
  const isOfCpu = values.every((value) => value.unit === "percent");
  const filters = [
    selection.filter,
    patternsFilter(isOfCpu ? CPU_EVENTS : query.event),
    hasSpan(query) ? patternsFilter(query.stop) : query.where,
    ...by.map((column) => groupTerm(column, row.by[column.name])),
  ].filter((filter) => filter.trim());
  const change = { ...NO_PLACE, screen: "events", filter: joined(filters, "and") };
  if (!table.from || !table.until) return change;
  const [from, until, { range }] = [instant(table.from), instant(table.until), selection];
  return {
    ...change,
    range: {
      from: range && range.from > from ? range.from : from,
      until: range && range.until < until ? range.until : until,
    },
  };
}
