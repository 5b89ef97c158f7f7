/** Zooms and moves the selection's range. */
import { select } from "../selection";
import type { Source } from "../source";
import { lengthOf, plus, type Range } from "../time";

const LEAST_SPAN_NS = 1000;
/** Steps that come faster than this are one gesture, and one entry of the browser's history. */
const GESTURE_MS = 600;

let lastStepMs = -Infinity;

/** Keeps the range within the source. All of a trace is no range. */
function show({ extent, isSession }: Source, from: bigint, spanNs: number): void {
  if (!extent) return;
  const span = BigInt(Math.round(Math.min(Math.max(spanNs, LEAST_SPAN_NS), lengthOf(extent))));
  const start =
    from < extent.from ? extent.from : from + span > extent.until ? extent.until - span : from;
  const isAll = !isSession && span === extent.until - extent.from;
  const replace = performance.now() - lastStepMs < GESTURE_MS;
  lastStepMs = performance.now();
  select({ range: isAll ? undefined : { from: start, until: start + span } }, { replace });
}

/** The time at `share` of the range stays in its place. */
export function zoom(source: Source, range: Range, factor: number, share = 0.5): void {
  const spanNs = Math.max(lengthOf(range) * factor, LEAST_SPAN_NS);
  show(source, plus(range.from, share * (lengthOf(range) - spanNs)), spanNs);
}

export function move(source: Source, range: Range, share: number): void {
  show(source, plus(range.from, share * lengthOf(range)), lengthOf(range));
}
