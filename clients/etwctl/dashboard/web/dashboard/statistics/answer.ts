/** Chooses what answers a query: the daemon for a session's present, and else the dashboard's own
 * copy of the events. */
import type { Query } from "../api";
import type { SourceScreenProps } from "../screens";
import { sessionOf, statsSourceQuery } from "../selection";
import { outlastsRuns, PRESENT_S, versionOf } from "../source";
import { lengthOf, type Range } from "../time";
import { AUTO, narrowed, parametersOf, type StatsQuery } from "./query";
import { useResults, useShifted, type Results } from "./results";

/** The groups that are asked for, unless the query has a `top`. */
const USUAL_TOP = 1000;
const USUAL_TOP_OF_A_WINDOW = 100;

export const NOT_RUNNING = "session is not running";

interface Answer {
  results: Results;
  /** The query as it was run, and as it was sent. */
  run: StatsQuery;
  parameters: Query;
  /** Absent for a session's present. */
  range?: Range;
  /** The session has no present. With a `range`, the results are of what is kept of it. */
  isStopped: boolean;
}

const withTop = (run: StatsQuery): Query =>
  parametersOf(run, run.every || run.query ? USUAL_TOP_OF_A_WINDOW : USUAL_TOP);

function useLive(query: StatsQuery, props: SourceScreenProps, round: number): Answer | undefined {
  const { selection, source, session } = props;
  const isLive = !!sessionOf(selection) && !selection.range;
  const run = narrowed(query, selection);
  const hasHistory = session?.status?.history
    ? !!session.status.history.span_ms
    : source.has_history;
  const parameters = {
    ...withTop(run),
    ...statsSourceQuery(selection),
    since: run.every && hasHistory ? `${PRESENT_S}s` : undefined,
  };
  const results = useShifted(
    useResults(isLive ? parameters : undefined, outlastsRuns(session), `${round}`),
    source.shift_s,
  );
  const { tables, problem, state, notices } = results;
  const isStopped =
    !tables.length &&
    !problem &&
    (state === "ended" || notices.some((notice) => notice.includes(NOT_RUNNING)));
  return isLive ? { results, run, parameters, isStopped } : undefined;
}

/** A new `round` runs it again. */
export function useAnswerTo(query: StatsQuery, props: SourceScreenProps, round: number): Answer {
  const { selection, source } = props;
  const live = useLive(query, props, round);
  const isStopped = !!live?.isStopped;
  const isOfKept = !live || (isStopped && !query.query && !!source.extent);
  const range = selection.range ?? source.extent;
  const run = narrowed(query, selection, range && lengthOf(range));
  const awaitsExtent =
    !source.isSession && !selection.range && source.is_reading && query.every === AUTO;
  const parameters = {
    ...withTop(run),
    ...(live ? { source: source.name } : statsSourceQuery(selection)),
  };
  /* A session's range is counted again until the dashboard has read past it. */
  const version = !source.isSession ? "" : live ? source.end_row : versionOf(source, range);
  const results = useResults(
    isOfKept && !awaitsExtent ? parameters : undefined,
    false,
    `${round} ${version}`,
  );
  return live && !isOfKept ? live : { results, run, parameters, range, isStopped };
}
