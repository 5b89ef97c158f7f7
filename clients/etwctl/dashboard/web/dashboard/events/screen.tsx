/** The Events screen. */
import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useMemo, useState } from "preact/hooks";
import { Card, Empty } from "../../shared/parts";
import { useAnswer } from "../answers";
import { Pending, Progress } from "../pending";
import type { SourceScreenProps } from "../screens";
import { filtersOf, rangeQuery, select, wordsOf, type Selection } from "../selection";
import { isUnwatched, type Source } from "../source";
import { timeText } from "../time";
import { Widen } from "../widen";
import { useCarriedRows } from "./carried";
import { EventDetail } from "./detail";
import { isGap, type Row } from "./event";
import "./events.css";
import { GoTo } from "./go_to";
import { EventList } from "./list";
import { Pager, type Direction } from "./pager";
import { placeOf, usePlace } from "./place";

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

function Nothing(props: { pager: Pager; source: Source; selection: Selection }): JSX.Element {
  const { pager, source, selection } = props;
  if (pager.earlier.progress !== undefined || pager.later.progress !== undefined)
    return <Empty title="Searching" />;
  if (!source.end_row)
    return <Empty title={source.is_reading ? "Waiting for events" : "There are no events"} />;
  return (
    <Empty title={`No event is in the selection${source.is_reading ? " so far" : ""}`}>
      <Widen selection={selection} />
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
  const { range } = selection;
  const query = { source: source.name, ...rangeQuery(range), where: filtersOf(selection) };
  const question = JSON.stringify(query);
  const pager = usePager();
  const [jump, setJump] = useState<Jump>({});
  const [isPinned, setPinned] = useState(true);
  /** Null: nothing, although the list was sent to a row. */
  const [chosen, setChosen] = useState<Row | null>();
  const isLive = source.isSession && !range;
  const [place, notePlace] = usePlace(selection, [question, jump, source.id]);
  const { at, row, scroll } = place;
  const anchor =
    scroll ?? (at !== undefined ? { at, row } : (jump.to ?? (isLive ? "end" : "start")));
  /* The list may have been scrolled far from its selected row. */
  const far = useAnswer<object, Row>(
    "rows",
    scroll && at !== undefined ? { ...query, at: timeText(at), row, count: 1 } : undefined,
    `${source.id} ${source.is_reading}`,
  );
  const follows = isLive && anchor === "end" && isPinned && !jump.selects;
  const rows = useCarriedRows(pager, source, question);

  useLayoutEffect(() => {
    pager.open(query, anchor);
    setPinned(true);
    setChosen(undefined);
  }, [place]);
  useLayoutEffect(() => {
    if (!follows) pager.stopFollowing();
  }, [follows]);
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
  const leave = (first?: Row): void => {
    setPinned(false);
    if (first) notePlace({ scroll: placeOf(first) });
  };
  const choose = (next?: Row, first?: Row): void => {
    setChosen(next ?? null);
    setPinned(false);
    notePlace({
      ...(next ? placeOf(next) : { at: undefined, row: undefined }),
      ...(first && { scroll: placeOf(first) }),
    });
  };
  const extend = (direction: Direction): void => {
    if (!follows || direction === "earlier") pager.extend(direction, source.end_row);
  };
  const target = pager.isStale ? undefined : (pager.target ?? pager.rows.at(-1));
  const sentTo = !scroll ? target : at === undefined || far.isStale ? undefined : far.rows[0];
  const selected = chosen === undefined && (at !== undefined || jump.selects) ? sentTo : chosen;
  useEffect(() => {
    if (jump.selects && at === undefined && chosen === undefined && sentTo)
      notePlace(placeOf(sentTo));
  }, [sentTo]);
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
              pinsFirst={!!scroll}
              onScrollAway={leave}
              onNear={extend}
              onJump={(to) => go({ to, selects: true })}
              words={wordsPattern(selection.search)}
              showsFiles={files.length > 1}
            />
          ) : isUnwatched(source, range) ? (
            <Empty title="Nothing is known of this range" />
          ) : (
            <Nothing pager={pager} source={source} selection={selection} />
          )}
        </Pending>
      </Card>
      {selected && !isGap(selected) && (
        <EventDetail
          row={selected}
          selection={selection}
          source={source}
          close={() => choose(undefined, selection.scroll ? undefined : selected)}
        />
      )}
    </div>
  );
}
