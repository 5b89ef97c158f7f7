/** The dashboard's sources, and the state of the one that is shown. */
import { useEffect, useRef, useState } from "preact/hooks";
import type { MissingFacts, MissingItem } from "../shared/missing";
import { call, Problem, type Query } from "./api";
import type { Session } from "./daemon";
import { filtersOf, rangeQuery, sessionOf, type Selection } from "./selection";
import { dateAndTime } from "../shared/format";
import { instant, timeText, type Range } from "./time";

/** With no range, a session's screens show this much of its present. */
export const PRESENT_S = 60;

const TRACE_POLL_MS = 250;
const SESSION_POLL_MS = 400;
const IDLE_POLL_MS = 1000;
const PATIENCE_MS = 10_000;

/** A machine, or a snapshot. */
export interface ListedSource {
  name: string;
  /** The first few. */
  files?: string[];
  file_count?: number;
  /** What a snapshot says of its time and its cause. */
  coverage?: string;
}

export interface Source {
  name: string;
  isSession: boolean;
  /** Changes if it is read again, after which rows have other numbers. */
  id: number;
  version: number;
  is_reading: boolean;
  percent_read: number;
  failure?: { status: string; message: string };
  notice?: string;
  /** Absent until there is an event. */
  extent?: Range;
  first_row: number;
  end_row: number;
  has_cpu: boolean;
  has_history: boolean;
  /** How much later than the daemon's a replay's latest times are shown. */
  shift_s: number;
  missing?: MissingFacts;
}

/** Runs `poll` until `key` changes. It returns how long to wait. The result polls at once. */
function usePolling(
  key: string | undefined,
  poll: (isCurrent: () => boolean) => Promise<number>,
): () => void {
  const latest = useRef(poll);
  latest.current = poll;
  const [round, setRound] = useState(0);
  useEffect(() => {
    let [isCurrent, timer] = [true, 0];
    const next = async (): Promise<void> => {
      const ms = await latest.current(() => isCurrent).catch(() => IDLE_POLL_MS);
      if (isCurrent) timer = setTimeout(() => void next(), ms);
    };
    if (key !== undefined) void next();
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [key, round]);
  return () => setRound((round) => round + 1);
}

/** This is also how a page that asks for nothing else notices that the server has gone. */
export function useSourceList(): ListedSource[] {
  const [text, setText] = useState("[]");
  usePolling("", async () => {
    setText(JSON.stringify(await call("GET", "sources", {}, AbortSignal.timeout(PATIENCE_MS))));
    return IDLE_POLL_MS;
  });
  return JSON.parse(text) as ListedSource[];
}

export interface Opened {
  /** The last that was heard. */
  source?: Source;
  problem?: Problem;
  /** Subscribes again, after the session has ended or has refused. */
  again: () => void;
}

/** Without the `status` right it is not known how a session starts. */
export const outlastsRuns = (session?: Session): boolean =>
  session?.status !== undefined && session.status.start !== "on_demand";

/** Keeps the source open, and so a session subscribed, while it is asked for. */
export function useSource(name: string | undefined, session?: Session): Opened {
  const [state, setState] = useState<{ name?: string; source?: Source; problem?: Problem }>({});
  const wantsAgain = useRef(false);
  const poll = usePolling(name, async (isCurrent) => {
    const query = {
      source: name,
      hidden: document.hidden,
      history: session?.status?.events === undefined || !!session.status.history,
      outlast: outlastsRuns(session),
      again: wantsAgain.current,
    };
    wantsAgain.current = false;
    try {
      type Reply = { answer: Source & { from?: string; until?: string } };
      const { from, until, ...rest } = (await call<Reply>("POST", "source", query)).answer;
      const extent = from && until ? { from: instant(from), until: instant(until) } : undefined;
      const isSession = !!sessionOf({ source: name! });
      if (isCurrent()) setState({ name, source: { ...rest, extent, isSession, name: name! } });
      return isSession ? SESSION_POLL_MS : rest.is_reading ? TRACE_POLL_MS : IDLE_POLL_MS;
    } catch (thrown) {
      const problem = Problem.from(thrown);
      if (isCurrent()) setState((old) => ({ ...(old.name === name && old), name, problem }));
      return IDLE_POLL_MS;
    }
  });
  const again = (): void => {
    wantsAgain.current = true;
    poll();
  };
  return state.name === name ? { ...state, again } : { again };
}

/** For useAnswer. What a session has passed does not change, and so stays on the screen even when
 * the server no longer keeps it. */
export function versionOf({ id, version, isSession, extent }: Source, range?: Range): string {
  const isPast = isSession && range && extent && range.until < extent.until;
  return isPast ? `${id}` : `${id} ${version}`;
}

/** Whether the dashboard has none of that time, so that nothing is known of it. */
export function isUnwatched({ isSession, is_reading, extent }: Source, range?: Range): boolean {
  if (!range || (!isSession && (is_reading || !extent))) return false;
  return !extent || range.until <= extent.from || range.from >= extent.until;
}

/** A link's times may be rounded, so it allows for a twentieth of the range. */
function goesWellBeyond(range: Range, extent: Range): boolean {
  const slack = (range.until - range.from) / 20n;
  return range.from + slack < extent.from || range.until - slack > extent.until;
}

/** For the statement of what is missing, if the range goes beyond what the dashboard has. */
export function unwatchedItems(source: Source, range?: Range): MissingItem[] {
  const { isSession, extent } = source;
  if (!range || (extent && range.from >= extent.from && range.until <= extent.until)) return [];
  if (!isSession && (source.is_reading || !extent || !goesWellBeyond(range, extent))) return [];
  const time = (at: bigint): string => `${dateAndTime(timeText(at))} UTC`;
  const text = extent
    ? `the dashboard has this ${isSession ? "session" : "trace"} only from ${time(extent.from)}${range.until > extent.until ? ` to ${time(extent.until)}` : ""}`
    : "the dashboard has nothing of this session so far";
  return [{ kind: "unwatched", text, advice: "what happened at other times is not known" }];
}

/** The selection's source and time, for the screens that show a session's present. */
export function timeQuery(selection: Selection): Query {
  const last = sessionOf(selection) && !selection.range ? `${PRESENT_S}s` : undefined;
  return { source: selection.source, ...rangeQuery(selection.range), last };
}

export function selectionQuery(selection: Selection): Query {
  return { ...timeQuery(selection), where: filtersOf(selection) };
}

export function sourceTitle({ name, files = [], file_count = 0 }: ListedSource): string {
  const more = file_count - files.length;
  if (files.length) return files.join(", ") + (more ? ` and ${more} more` : "");
  return name.startsWith("machine:") ? name.replace(/^m(.*):/, "M$1 ") : name.replace(/^\w+:/, "");
}
