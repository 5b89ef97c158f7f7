/** The subscribers on the Sessions screen, and a warning for each that has fallen behind. */
import type { JSX } from "preact";
import { bytes, count, duration, NONE, plural } from "../shared/format";
import { Card, Empty, Notice } from "../shared/parts";
import { numberColumn, Table, textColumn, type Column } from "../shared/table";
import type { Subscriber } from "./api";
import type { Session } from "./daemon";
import { showsAllSubscribers } from "./session_totals";

const BEHIND_MS = 2000;
const WARNINGS_SHOWN = 3;

type SubscriberRow = Subscriber & { session: string };

const isBehind = ({ lag_ms }: Subscriber): boolean => lag_ms >= BEHIND_MS;

/** Those that are behind come first. */
function rowsOf(sessions: Session[]): SubscriberRow[] {
  const rows = sessions.flatMap(
    ({ name, status }) => status?.subscribers.map((one) => ({ ...one, session: name })) ?? [],
  );
  return rows.sort((a, b) => Number(isBehind(b)) - Number(isBehind(a)));
}

const COLUMNS: Column<SubscriberRow>[] = [
  textColumn("Session", (row) => row.session),
  textColumn("Program", (row) => row.program || NONE),
  numberColumn("Pid", (row) => row.pid || undefined, String),
  textColumn("User", (row) => row.user),
  numberColumn("Matched", (row) => row.matched),
  numberColumn("Delivered", (row) => row.delivered),
  {
    ...numberColumn("Dropped", (row) => row.dropped),
    cell: ({ dropped, skips }) => (
      <span class={dropped || skips ? "warn" : ""}>
        {count(dropped)}
        {!!skips && `, and more in ${plural(skips, "gap")}`}
      </span>
    ),
  },
  numberColumn("Queued", (row) => row.queued),
  {
    ...numberColumn("Queue", (row) => row.queued_bytes),
    cell: (row) => `${bytes(row.queued_bytes)} of ${bytes(row.queue_limit_bytes)}`,
  },
  {
    ...numberColumn("Lag", (row) => row.lag_ms),
    cell: (row) => <span class={isBehind(row) ? "warn" : ""}>{count(row.lag_ms)} ms</span>,
  },
];

function Warning(row: SubscriberRow): JSX.Element {
  const loss = row.dropped
    ? `It has lost ${plural(row.dropped, "event")}.`
    : row.skips
      ? "It has lost events."
      : "It will lose events once its queue is full.";
  return (
    <Notice tone="warn">
      <strong>
        <bdi>{row.program || "A program"}</bdi> is not keeping up with session {row.session}.
      </strong>{" "}
      Its oldest event has waited for {duration(Math.floor(row.lag_ms / 1000) * 1e9)}. {loss} It
      runs as {row.user}
      {row.pid ? `, with pid ${row.pid}` : ""}.
    </Notice>
  );
}

export function SubscriberWarnings({ sessions }: { sessions: Session[] }): JSX.Element {
  const behind = rowsOf(sessions).filter(isBehind);
  return (
    <>
      {behind.slice(0, WARNINGS_SHOWN).map(Warning)}
      {behind.length > WARNINGS_SHOWN && (
        <Notice tone="warn">
          In all, {count(behind.length)} subscribers are not keeping up. They come first below.
        </Notice>
      )}
    </>
  );
}

export function Subscribers({ sessions }: { sessions: Session[] }): JSX.Element {
  const rows = rowsOf(sessions);
  return (
    <Card title="Subscribers" note="matched = delivered + dropped + queued">
      {rows.length ? (
        <Table label="Subscribers" rows={rows} columns={COLUMNS} />
      ) : (
        <Empty
          title={`No subscribers${sessions.every(showsAllSubscribers) ? "" : " that you may see"}`}
        >
          Watch a session above, or run <code>etwctl tail SESSION</code>.
        </Empty>
      )}
    </Card>
  );
}
