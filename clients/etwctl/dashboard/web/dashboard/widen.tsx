/** For a screen that the selection leaves empty: what narrows it, and links that undo each part. */
import type { JSX } from "preact";
import { link, NO_PROCESS, type Change, type Selection } from "./selection";

export function narrowingOf(selection: Selection): [what: string, undo: Change][] {
  const { search, filter, pid, process, tid, range } = selection;
  const parts: [unknown, string, Change][] = [
    [search, "search", { search: "" }],
    [filter, "filter", { filter: "" }],
    [pid !== undefined || process, "process", NO_PROCESS],
    [tid !== undefined, "thread", { tid: undefined }],
    [range, "range", { range: undefined }],
  ];
  return parts.flatMap(([isSet, what, undo]) => (isSet ? [[what, undo]] : []));
}

export function Widen({ selection }: { selection: Selection }): JSX.Element {
  return (
    <span class="widen">
      {narrowingOf(selection).map(([what, undo]) => (
        <a href={link(undo)}>Clear the {what}</a>
      ))}
    </span>
  );
}
