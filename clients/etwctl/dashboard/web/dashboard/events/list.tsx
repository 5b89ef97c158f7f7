/** The list of events. Only the rows in sight are in the document. */
import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { duration, plural } from "../../shared/format";
import { instant } from "../time";
import { eventTitle, isGap, summary, type GapRow, type Row } from "./event";
import type { Direction } from "./pager";

const ROW_PX = 26; // as in events.css
const NEAR_END_ROWS = 60;
const KEY_MOVES: Record<string, number> = { ArrowDown: 1, ArrowUp: -1, PageDown: 20, PageUp: -20 };
const STAGES = {
  source: "at the source",
  daemon: "in the daemon",
  subscriber: "because the dashboard fell behind",
};

function gapText({ record: { gap }, cause, file }: GapRow): string {
  const length = duration(Number(instant(gap.until) - instant(gap.from)));
  const lost = `${gap.events === null ? "events" : plural(gap.events, "event")} lost ${STAGES[gap.stage]}`;
  const said = cause && gap.events === null ? cause : [lost, cause].filter(Boolean).join("; ");
  return `Gap of ${length}${file ? ` in ${file}` : ""}: ${said}`;
}

/** Marks the words that were searched for. */
function Found({ text = "", words }: { text?: string; words?: RegExp }): JSX.Element {
  const parts = words ? text.split(words) : [text];
  return <bdi>{parts.map((part, i) => (i % 2 ? <mark>{part}</mark> : part))}</bdi>;
}

function Cells({
  row,
  words,
  showsFiles,
}: Pick<Props, "words" | "showsFiles"> & { row: Row }): JSX.Element {
  const time = isGap(row) ? row.record.gap.from : row.record.time;
  const when = (
    <span role="gridcell" class="mono">
      <span class="date muted">{time.slice(0, 10)} </span>
      {time.slice(11, 26)}
    </span>
  );
  if (isGap(row))
    return (
      <>
        {when}
        <span role="gridcell" class="gap bad" title={gapText(row)}>
          {gapText(row)}
        </span>
      </>
    );
  const { record: event, file } = row;
  return (
    <>
      {when}
      {showsFiles && (
        <span role="gridcell" class="file muted" title={file}>
          {file}
        </span>
      )}
      <span role="gridcell">
        <Found text={event.process} words={words} /> <span class="muted">{event.pid}</span>
      </span>
      <span role="gridcell" class="provider muted" title={event.provider}>
        <Found text={event.provider} words={words} />
      </span>
      <span role="gridcell" title={eventTitle(event)}>
        <Found text={eventTitle(event)} words={words} />
      </span>
      <span role="gridcell" class="mono">
        {event.duration_ns !== undefined && <span class="took">{duration(event.duration_ns)}</span>}
        <Found text={summary(event)} words={words} />
      </span>
    </>
  );
}

interface Props {
  rows: Row[];
  selected?: Row;
  /** `first` is the first row in sight. */
  select: (row: Row | undefined, first?: Row) => void;
  /** What stays in sight as rows come, until the user scrolls. */
  pin?: Row | "end";
  /** The pinned row is the first in sight, and not a third of the way down. */
  pinsFirst: boolean;
  onScrollAway: (first?: Row) => void;
  /** Called whenever few rows are left on that side. */
  onNear: (direction: Direction) => void;
  onJump: (to: "start" | "end") => void;
  /** With one group, around the words. */
  words?: RegExp;
  showsFiles: boolean;
}

/** How far the rows in sight have moved within the list. */
function shiftOf(before: Row[], top: number, rows: Row[]): number {
  const index = Math.min(Math.floor(top / ROW_PX), before.length - 1);
  const now = rows.findIndex(({ row }) => row === before[index]?.row);
  return now < 0 ? 0 : (now - index) * ROW_PX;
}

export function EventList(props: Props): JSX.Element {
  const { rows, selected, select, pin, showsFiles } = props;
  const scroller = useRef<HTMLDivElement>(null);
  const place = useRef({ rows, top: 0 }).current;
  const [, redraw] = useState({});
  const heightPx = scroller.current?.clientHeight || innerHeight;
  const endPx = Math.max((rows.length + 1) * ROW_PX - heightPx, 0);
  const pinned = pin && pin !== "end" ? rows.indexOf(pin) : -1;
  if (rows !== place.rows) place.top += shiftOf(place.rows, place.top, rows);
  const rowsAbovePin = props.pinsFirst ? 0 : Math.floor(heightPx / 3 / ROW_PX);
  if (pinned >= 0) place.top = (pinned - rowsAbovePin) * ROW_PX;
  place.top = Math.max(Math.min(pin === "end" ? endPx : place.top, endPx), 0);
  place.rows = rows;
  const first = Math.floor(place.top / ROW_PX);
  const shown = rows.slice(first, first + Math.ceil(heightPx / ROW_PX));

  useLayoutEffect(() => {
    const list = scroller.current!;
    if (Math.abs(list.scrollTop - place.top) >= 1) list.scrollTop = place.top;
  });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => redraw({}));
    observer.observe(scroller.current!);
    return () => observer.disconnect();
  }, []);
  useEffect(() => {
    if (first < NEAR_END_ROWS) props.onNear("earlier");
    if (first + shown.length > rows.length - NEAR_END_ROWS) props.onNear("later");
  });

  const scrollTo = (top: number): void => {
    place.top = top;
    props.onScrollAway(rows[Math.floor(top / ROW_PX)]);
    redraw({});
  };
  const onScroll = ({ currentTarget: list }: JSX.TargetedEvent<HTMLElement>): void => {
    const wasResized = list.clientHeight !== heightPx;
    if (Math.abs(list.scrollTop - place.top) >= 1 && !wasResized) scrollTo(list.scrollTop);
  };
  const onKeyDown = (key: KeyboardEvent): void => {
    const move = KEY_MOVES[key.key];
    if (key.key === "Escape") select(undefined, shown[0]);
    else if (key.key === "Home" || key.key === "End")
      props.onJump(key.key === "Home" ? "start" : "end");
    else if (!move) return;
    key.preventDefault();
    if (!move) return;
    const at = rows.findIndex(({ row }) => row === selected?.row);
    const next = Math.max(
      Math.min(at < 0 ? Math.ceil(place.top / ROW_PX) : at + move, rows.length - 1),
      0,
    );
    select(rows[next], shown[0]);
    scrollTo(Math.max(Math.min(place.top, next * ROW_PX), (next + 2) * ROW_PX - heightPx));
  };
  const titles = [
    "Time (UTC)",
    ...(showsFiles ? ["File"] : []),
    "Process",
    "Provider",
    "Event",
    "Details",
  ];
  return (
    <div
      class={`events ${showsFiles ? "with-files" : ""}`}
      ref={scroller}
      role="grid"
      aria-label="Events"
      aria-rowcount={-1}
      aria-activedescendant={
        shown.some(({ row }) => row === selected?.row) ? "selected-event" : undefined
      }
      tabIndex={0}
      onScroll={onScroll}
      onKeyDown={onKeyDown}
    >
      <div role="row" class="heading">
        {titles.map((title) => (
          <span role="columnheader" class={title.toLowerCase()}>
            {title}
          </span>
        ))}
      </div>
      <div role="rowgroup" style={{ height: rows.length * ROW_PX, paddingTop: first * ROW_PX }}>
        {shown.map((row) => (
          <div
            key={row.row}
            role="row"
            id={row.row === selected?.row ? "selected-event" : undefined}
            aria-selected={row.row === selected?.row}
            onMouseDown={() => select(row, shown[0])}
          >
            <Cells row={row} words={props.words} showsFiles={showsFiles} />
          </div>
        ))}
      </div>
    </div>
  );
}
