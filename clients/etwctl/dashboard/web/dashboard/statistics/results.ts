/** Reads the tables of a query from /api/v1/stats. */
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Exact } from "../../shared/exact";
import { Problem, records, type Query } from "../api";
import { parseTime, timeText } from "../time";

const AGAIN_MS = 500;
const LIVE_WINDOWS = 120;
export const MAX_WINDOWS = 2000;

/** A bound of null is infinite. */
export interface Bucket {
  above: Exact | null;
  at_most: Exact | null;
  count: Exact;
}

/** Null: the events lack it, or it is not known. */
export type Cell = Exact | boolean | null | Bucket[];

export interface ResultColumn {
  name: string;
  unit: "number" | "nanoseconds" | "bytes" | "percent" | "time";
  function?: string;
}

export interface ResultRow {
  /** Empty in a row that stands for no single group. */
  by: Record<string, Cell>;
  values: Record<string, Cell>;
  other?: true;
  incomplete?: true;
  partial?: true;
  approximate?: true;
}

export interface ResultTable {
  /** Of a window. */
  from?: string;
  until?: string;
  columns: { by: ResultColumn[]; values: ResultColumn[] };
  rows: ResultRow[];
  omitted_groups?: Exact;
  provisional?: true;
}

export interface Results {
  /** The windows in order, or else the one table of totals. */
  tables: ResultTable[];
  notices: string[];
  /** "cut": there were more than MAX_WINDOWS. */
  state: "reading" | "ended" | "cut";
  problem?: Problem;
}

type StatsRecord = ResultTable | { notice: string } | object;

const NOTHING_YET: Results = { tables: [], notices: [], state: "reading" };

function withRecords(results: Results, group: StatsRecord[], isLive: boolean): Results {
  const added = group.filter((record) => "rows" in record);
  const notices = group.flatMap((record) => ("notice" in record ? [record.notice] : []));
  const tables = [...results.tables, ...added];
  const hasWindows = tables[0]?.from !== undefined;
  return {
    tables: !hasWindows
      ? tables.slice(-1)
      : isLive
        ? tables.slice(-LIVE_WINDOWS)
        : tables.slice(0, MAX_WINDOWS),
    notices: [...new Set([...results.notices, ...notices])],
    state: hasWindows && !isLive && tables.length > MAX_WINDOWS ? "cut" : "reading",
  };
}

function shiftedTable(table: ResultTable, shiftNs: bigint): ResultTable {
  const later = <T>(cell: T): T | string => {
    const time = typeof cell === "string" ? parseTime(cell) : undefined;
    return time === undefined ? cell : timeText(time + shiftNs);
  };
  const cells = (all: Record<string, Cell>, columns: ResultColumn[]): Record<string, Cell> => {
    const times = columns.filter(({ unit, name }) => unit === "time" && name in all);
    return { ...all, ...Object.fromEntries(times.map(({ name }) => [name, later(all[name]!)])) };
  };
  const rows = table.rows.map((row) => ({
    ...row,
    by: cells(row.by, table.columns.by),
    values: cells(row.values, table.columns.values),
  }));
  return { ...table, from: later(table.from), until: later(table.until), rows };
}

/** Puts the daemon's results on the clock of the other screens. Those of a run that has ended keep
 * that run's shift. */
export function useShifted(results: Results, shiftS: number): Results {
  const shift = useRef(shiftS);
  if (results.state === "reading") shift.current = shiftS;
  const shiftNs = BigInt(shift.current) * 1_000_000_000n;
  return useMemo(
    () =>
      shiftNs
        ? { ...results, tables: results.tables.map((table) => shiftedTable(table, shiftNs)) }
        : results,
    [results, shiftNs],
  );
}

/** Reads one reply. What is shown stays until its first table, so a stopped session keeps its last. */
async function readRun(
  parameters: Query,
  before: Results,
  show: (results: Results) => void,
  stop: AbortController,
): Promise<Results> {
  let results = NOTHING_YET;
  const shown = (): Results => (results.tables.length || !before.tables.length ? results : before);
  try {
    for await (const group of records<StatsRecord>("v1/stats", parameters, stop.signal)) {
      results = withRecords(results, group, "session" in parameters);
      show(shown());
      if (results.state === "cut") stop.abort();
    }
    return { ...shown(), state: "ended" };
  } catch (thrown) {
    return { ...shown(), state: "ended", problem: Problem.from(thrown) };
  }
}

/** Starts again when the parameters or `version` change, and never gives the results of other
 * parameters. It waits while there are none. With `outlastsRuns`, it goes on to a session's next
 * run. */
export function useResults(
  parameters: Query | undefined,
  outlastsRuns: boolean,
  version: string,
): Results {
  const key = JSON.stringify([parameters]);
  const [latest, setLatest] = useState({ key, results: NOTHING_YET });
  const goesOn = useRef(outlastsRuns);
  goesOn.current = outlastsRuns;
  useEffect(() => {
    const stop = new AbortController();
    let timer = 0;
    const show = (results: Results): void => {
      if (!stop.signal.aborted) setLatest({ key, results });
    };
    const read = async (asked: Query, before: Results): Promise<void> => {
      const results = await readRun(asked, before, show, stop);
      show(results);
      if (goesOn.current && !stop.signal.aborted && (results.problem?.isPassing ?? true))
        timer = setTimeout(() => void read({ ...asked, since: undefined }, results), AGAIN_MS);
    };
    if (parameters) void read(parameters, NOTHING_YET);
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [key, version]);
  return latest.key === key ? latest.results : NOTHING_YET;
}
