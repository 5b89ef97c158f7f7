/** Lets a screen add to the shell's one statement of what is missing. */
import { createContext } from "preact";
import { useContext, useLayoutEffect } from "preact/hooks";
import type { MissingFacts, MissingItem } from "../shared/missing";

const NO_GAPS = { rows: [], left_out: 0, lost_events: 0, lost_buffers: 0 };

/** The shell provides it. */
export const ScreenMissing = createContext<(items: MissingItem[]) => void>(() => {});

export function useScreenMissing(items: MissingItem[]): void {
  const set = useContext(ScreenMissing);
  useLayoutEffect(() => {
    set(items);
    return () => set([]);
  }, [JSON.stringify(items)]);
}

/** A source's statement, with those of a screen's items that it lacks. */
export function withItems(missing: MissingFacts | undefined, items: MissingItem[]): MissingFacts {
  const own = missing?.items ?? [];
  const added = items.filter(({ text }) => !own.some((one) => one.text === text));
  return { items: [...own, ...added], gaps: missing?.gaps ?? NO_GAPS };
}
