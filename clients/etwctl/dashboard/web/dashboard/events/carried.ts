/** Keeps a session's rows when the dashboard has restarted, and so no longer has them. */
import { useMemo, useRef } from "preact/hooks";
import type { Source } from "../source";
import { instant, timeText } from "../time";
import { isGap, type Row } from "./event";
import type { Pager } from "./pager";

const MAX_CARRIED = 2000;

const endOf = (row: Row): string => (isGap(row) ? row.record.gap.until : row.record.time);

/** Those from before the source's first event, and then a gap. The session's history has any others. */
function withGap(rows: Row[], { extent }: Source): Row[] {
  const before = extent ? rows.filter((row) => instant(endOf(row)) < extent.from) : rows;
  if (!extent || !rows.length || before.length < rows.length) return before;
  const [from, until] = [endOf(rows.at(-1)!), timeText(extent.from)];
  const gap = { stage: "subscriber" as const, events: null, from, until };
  return [
    ...rows,
    { row: -1, record: { gap }, cause: "the dashboard was not reading the session" },
  ];
}

/** The pager's rows, after those that earlier readings had for the same question. */
export function useCarriedRows(pager: Pager, source: Source, question: string): Row[] {
  const kept = useRef({
    id: source.id,
    question,
    carried: [] as Row[],
    shown: [] as Row[],
  }).current;
  if (kept.question !== question) {
    kept.carried = [];
  } else if (kept.id !== source.id && source.isSession) {
    const last = kept.shown.slice(-MAX_CARRIED);
    kept.carried = last.map((row, i) => ({ ...row, row: i - last.length - 1 }));
  }
  const isOfOldReading = kept.id !== source.id || pager.isStale;
  const isAtStart = pager.earlier.isLast && source.first_row === 0;
  Object.assign(kept, { id: source.id, question });
  return (kept.shown = useMemo(() => {
    if (!kept.carried.length || !(isAtStart || isOfOldReading)) return pager.rows;
    return isOfOldReading ? kept.carried : [...withGap(kept.carried, source), ...pager.rows];
  }, [kept.carried, pager.rows, isAtStart, isOfOldReading, source.extent?.from]));
}
