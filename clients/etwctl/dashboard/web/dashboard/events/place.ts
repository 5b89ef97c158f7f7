/** Keeps the list's place in the URL: the selected row, and the first in sight. */
import { useEffect, useRef } from "preact/hooks";
import { select, type Selection } from "../selection";
import { instant } from "../time";
import { isGap, type Row } from "./event";

/** Browsers refuse to change the URL much more often. */
const WRITE_MS = 350;

export type Place = Pick<Selection, "at" | "row" | "scroll">;

export const placeOf = (row: Row): { at: bigint; row?: number } => ({
  at: instant(isGap(row) ? row.record.gap.from : row.record.time),
  row: row.row < 0 ? undefined : row.row,
});

const keyOf = ({ at, row, scroll }: Place): string => [at, row, scroll?.at, scroll?.row].join();

interface Held {
  opened: Place;
  noted: Place;
  /** Of the place that the URL has. */
  key: string;
  reasons: unknown[];
  timer: number;
  /** `noted` is yet to be written. */
  isDue: boolean;
}

/** Gives the place at which to open the list, and a function that notes where the user has moved
 * within it. The place is a new object when one of `reasons` changes, or when something else than
 * that function has changed it in the URL. */
export function usePlace(selection: Place, reasons: unknown[]): [Place, (moved: Place) => void] {
  const { at, row, scroll } = selection;
  const held = useRef<Held>({
    opened: {},
    noted: {},
    key: "",
    reasons,
    timer: 0,
    isDue: false,
  }).current;
  const cancel = (): void => {
    clearTimeout(held.timer);
    Object.assign(held, { timer: 0, isDue: false });
  };
  if (held.key !== keyOf(selection) || reasons.some((one, i) => one !== held.reasons[i])) {
    cancel();
    held.opened = held.noted = { at, row, scroll };
    Object.assign(held, { key: keyOf(selection), reasons });
  }
  useEffect(() => cancel, []);
  const write = (): void => {
    held.timer = held.isDue ? setTimeout(write, WRITE_MS) : 0;
    if (!held.isDue) return;
    Object.assign(held, { key: keyOf(held.noted), isDue: false });
    select(held.noted, { replace: true });
  };
  const note = (moved: Place): void => {
    Object.assign(held, { noted: { ...held.noted, ...moved }, isDue: true });
    if (!held.timer) write();
  };
  return [held.opened, note];
}
