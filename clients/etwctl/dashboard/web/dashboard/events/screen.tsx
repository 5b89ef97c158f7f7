/** The Events screen. */
import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useMemo, useState } from "preact/hooks";
import { Card, Empty } from "../../shared/parts";
import { Pending, Progress } from "../pending";
import type { SourceScreenProps } from "../screens";
import { filtersOf, rangeQuery, select, wordsOf } from "../selection";
import { isUnwatched, type Source } from "../source";
import { useCarriedRows } from "./carried";
import { EventDetail } from "./detail";
import { isGap, type Row } from "./event";
import "./events.css";
import { GoTo } from "./go_to";
import { EventList } from "./list";
import { Pager, type Direction } from "./pager";

const RETRY_MS = 1000;

/** Where the user last sent the list. Each jump is a new object. */
interface Jump {
  to?: "start" | "end";
  selects?: boolean;
}

function wordsPattern(search: string): RegExp | undefined {
  const words = wordsOf(search).map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return words.length ? new RegExp(`(${words.join("|")})`, "i") : undefined;
}

function Nothing({ pager, source }: { pager: Pager; source: Source }): JSX.Element {
  if (pager.earlier.progress !== undefined || pager.later.progress !== undefined)
    return <Empty title="Searching" />;
  if (!source.end_row)
    return <Empty title={source.is_reading ? "Waiting for events" : "There are no events"} />;
  return (
    <Empty title={`No event is in the selection${source.is_reading ? " so far" : ""}`}>
      Try fewer words, a wider filter or another range.
    </Empty>
  );
}

function usePager(): Pager {
  const [, redraw] = useState({});
  const pager = useMemo(() => new Pager(() => redraw({})), []);
  useEffect(() => () => pager.close(), []);
  return pager;
}

export function EventsScreen({ selection, source, files }: SourceScreenProps): JSX.Element {
  const { range, at, row } = selection;
  const query = { source: source.name, ...rangeQuery(range), where: filtersOf(selection) };
  const question = JSON.stringify(query);
  const pager = usePager();
  const [jump, setJump] = useState<Jump>({});
  const [isPinned, setPinned] = useState(true);
  /** Null: nothing, although the list was sent to a row. */
  const [chosen, setChosen] = useState<Row | null>();
  const isLive = source.isSession && !range;
  const anchor = at !== undefined ? { at, row } : (jump.to ?? (isLive ? "end" : "start"));
  const follows = isLive && anchor === "end" && isPinned && !jump.selects;
  const rows = useCarriedRows(pager, source, question);

  useLayoutEffect(() => {
    pager.open(query, anchor);
    setPinned(true);
    setChosen(undefined);
  }, [question, at, row, jump, source.id]);
  useEffect(() => {
    if (follows) pager.follow(source.end_row);
    else if (!rows.length) pager.extend("later", source.end_row);
  }, [source]);
  useEffect(() => {
    if (!pager.problem?.isPassing && pager.problem?.status !== "NOT_FOUND") return;
    const timer = setTimeout(() => pager.retry(anchor), RETRY_MS);
    return () => clearTimeout(timer);
  }, [pager.problem]);

  const go = (next: Jump, time?: bigint): void => {
    const isOutside = range && time !== undefined && (time < range.from || time >= range.until);
    select({ ...(isOutside && { range: undefined }), at: time });
    setJump(next);
  };
  const choose = (next?: Row): void => {
    setChosen(next ?? null);
    setPinned(false);
  };
  const extend = (direction: Direction): void => {
    if (!follows || direction === "earlier") pager.extend(direction, source.end_row);
  };
  const target = pager.isStale ? undefined : (pager.target ?? pager.rows.at(-1));
  const selected = chosen === undefined && (at !== undefined || jump.selects) ? target : chosen;
  const hasLostStart = source.first_row > 0 && pager.earlier.isLast && !follows;
  const actions = (
    <>
      <GoTo extent={source.extent} go={(time) => go({}, time)} />
      <button onClick={() => go({ to: "start" })}>First</button>
      {follows ? (
        <button onClick={() => setPinned(false)}>Pause</button>
      ) : (
        <button onClick={() => go({ to: "end" })}>{isLive ? "Follow" : "Last"}</button>
      )}
    </>
  );
  const note = (
    <>
      <Progress share={pager.later.progress ?? pager.earlier.progress} label="Searching" />
      {isLive && (follows ? "following the latest" : "paused")}
      {hasLostStart && `${isLive ? "; " : ""}older events are no longer kept`}
    </>
  );
  const state = {
    answer: rows.length || !pager.isStale,
    isStale: pager.isStale,
    problem: pager.problem,
  };
  return (
    <div class="split">
      <Card title="Events" note={note} actions={actions}>
        <Pending of={state}>
          {rows.length ? (
            <EventList
              rows={rows}
              selected={selected ?? undefined}
              select={choose}
              pin={!isPinned ? undefined : anchor === "end" ? "end" : target}
              onScrollAway={() => setPinned(false)}
              onNear={extend}
              onJump={(to) => go({ to, selects: true })}
              words={wordsPattern(selection.search)}
              showsFiles={files.length > 1}
            />
          ) : isUnwatched(source, range) ? (
            <Empty title="Nothing is known of this range" />
          ) : (
            <Nothing pager={pager} source={source} />
          )}
        </Pending>
      </Card>
      {selected && !isGap(selected) && (
        <EventDetail row={selected} selection={selection} source={source} close={() => choose()} />
      )}
    </div>
  );
}
