/** Opens a snapshot in the viewer, or downloads it. Without an id, it is of the present history. */
import { useEffect, useState } from "preact/hooks";
import { ask } from "./answers";
import { call, Problem, request } from "./api";
import { isGap, valueText, type Row } from "./events/event";
import { placeOf } from "./events/place";
import { NO_NARROWING, rangeQuery, select } from "./selection";
import type { ListedSource, Opened } from "./source";
import { parseTime, plus } from "./time";

const DOWNLOAD_MS = 60_000; // for the browser to begin saving it
const RETRY_MS = 1000;
const SEARCH_MS = 5000; // for the event that a trigger fired on
const NAME_STEP_NS = 1000; // a file's name has its times to the microsecond
const STAMP = String.raw`\d{8}T\d{6}\.\d{6}Z`;
/** As in saved_snapshots.h: SESSION-BEGAN-TRIGGER-FIRED-CHECKSUM, and release 0.1 wrote no FIRED. */
const SAVED_NAME = new RegExp(
  `^snapshot:(.+?)-(${STAMP})-(.+?)(?:-(${STAMP}))?-[0-9a-f]{8}\\.(?:etwd|etl)$`,
);

export interface Saved {
  session: string;
  id: string;
  trigger: string;
  fired?: bigint;
}

/** What the name of a source says, if a trigger saved it. */
export function savedOf(source: string): Saved | undefined {
  const [, session, id, trigger, stamp = ""] = SAVED_NAME.exec(source) ?? [];
  const fired = parseTime(stamp.replace(/^(....)(..)(..T..)(..)/, "$1-$2-$3:$4:"));
  return session && id && trigger ? { session, id, trigger, fired } : undefined;
}

/** What its trigger fired on, in the words of a firing's `cause`. */
export function causeOf(listed?: ListedSource): string | undefined {
  return /; trigger '.*?' fired on (.*)/s.exec(listed?.coverage ?? "")?.[1];
}

/** How much of the event the cause describes; 0 if it is of another kind. */
function likeness(row: Row, cause: string): number {
  if (isGap(row)) return 0;
  const { provider, event, process, fields } = row.record;
  const values = Object.entries({ ...(process && { process }), ...fields });
  const isSaid = (part: string): boolean => `${cause},`.includes(`${part},`);
  if (!isSaid(`${provider}:${event}`)) return 0;
  return 1 + values.filter(([name, value]) => isSaid(`, ${name} = ${valueText(value)}`)).length;
}

/** Several events may have the firing's time, and a firing on request or on a query has none. */
async function findFiredEvent(listed: ListedSource, fired: bigint): Promise<Row | undefined> {
  const cause = causeOf(listed) ?? "";
  const range = rangeQuery({ from: fired, until: plus(fired, NAME_STEP_NS) });
  let [best, most]: [Row | undefined, number] = [undefined, 0];
  const onRows = (rows: Row[]): void =>
    rows.forEach((row) => {
      if (likeness(row, cause) > most) [best, most] = [row, likeness(row, cause)];
    });
  const query = { source: listed.name, ...range, count: 10_000 };
  await ask("rows", query, AbortSignal.timeout(SEARCH_MS), { onRows }).catch(() => undefined);
  return best;
}

const ALL_EVENTS = { ...NO_NARROWING, screen: "events", range: undefined };

/** Selects the event that the trigger fired on, or else only scrolls to its time. */
export async function goToFiring(listed: ListedSource, fired: bigint): Promise<void> {
  const event = await findFiredEvent(listed, fired);
  const place = event ? placeOf(event) : { scroll: { at: fired } };
  select({ ...ALL_EVENTS, source: listed.name, ...place });
}

/** Shows its events, at the firing if a trigger saved it. */
export async function openSnapshot(session: string, id?: string): Promise<void> {
  const source = await call<string>("POST", "open-snapshot", { session, id });
  const fired = savedOf(source)?.fired;
  if (fired === undefined) return select({ ...ALL_EVENTS, source });
  const listed = await call<ListedSource[]>("GET", "sources", {});
  await goToFiring(listed.find(({ name }) => name === source) ?? { name: source }, fired);
}

/** Gets a saved snapshot from the daemon when a link names one that this dashboard does not have. */
export function useSavedSnapshot(name: string, opened: Opened): Opened {
  const saved = opened.problem?.status === "NOT_FOUND" ? savedOf(name) : undefined;
  const [refusal, setRefusal] = useState<Problem>();
  useEffect(() => {
    setRefusal(undefined);
    if (!saved) return;
    let [isCurrent, timer] = [true, 0];
    const open = async (): Promise<void> => {
      try {
        const { session, id } = saved;
        const source = await call<string>("POST", "open-snapshot", { session, id });
        if (!isCurrent) return;
        select({ source }, { replace: true });
        opened.again();
      } catch (thrown) {
        if (!isCurrent) return;
        setRefusal(Problem.from(thrown));
        if (Problem.from(thrown).isPassing) timer = setTimeout(() => void open(), RETRY_MS);
      }
    };
    void open();
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [name, !saved]);
  return saved ? { problem: refusal, again: opened.again } : opened;
}

/** Not by a link, since a browser stores a download's URL, and that would have the token. */
export async function downloadSnapshot(
  session: string,
  saved?: { id: string; file: string },
): Promise<string> {
  const response = await request("GET", "v1/snapshot", { session, id: saved?.id });
  const content = await response.blob().catch(() => {
    throw new Problem("ABORTED", "the file broke off");
  });
  const anchor = document.createElement("a");
  anchor.href = URL.createObjectURL(content);
  anchor.download =
    saved?.file ?? `${session}-${new Date().toISOString().replace(/[-:]|\.\d+/g, "")}.etwd`;
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), DOWNLOAD_MS);
  return `The browser is saving ${anchor.download}.`;
}
