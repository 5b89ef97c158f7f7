import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { TimeChart } from "../shared/chart";
import { bytes, compact, count, duration, NONE, plural } from "../shared/format";
import { Card, Empty, Figures, Notice, type Figure } from "../shared/parts";
import { numberColumn, Table, textColumn, type Column } from "../shared/table";
import { SERIES_COLOURS } from "../shared/theme";
import { Problem, request, type Subscriber } from "./api";
import type { Daemon, Session } from "./daemon";
import { link, sessionSource } from "./selection";

type Action = "Start" | "Stop" | "Snapshot";

async function perform(action: Action, session: string): Promise<void> {
  const response = await (action === "Snapshot"
    ? request("GET", "v1/snapshot", { session })
    : request("POST", action.toLowerCase(), { session }));
  if (action !== "Snapshot") return;
  const recording = await response.blob().catch(() => {
    throw new Problem("ABORTED", "the recording broke off");
  });
  const anchor = document.createElement("a");
  anchor.href = URL.createObjectURL(recording);
  anchor.download = `${session}-${new Date().toISOString().replace(/[-:]|\.\d+/g, "")}.etwd`;
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
}

function actionsOf({ allow, status }: Session): Action[] {
  const control: Action[] = !status
    ? ["Start", "Stop"]
    : [status.state === "running" ? "Stop" : "Start"];
  const hasHistory = !status || status.history;
  return [
    ...(allow.includes("snapshot") && hasHistory ? (["Snapshot"] as const) : []),
    ...(allow.includes("control") ? control : []),
  ];
}

function State({ status }: Session): JSX.Element {
  if (!status)
    return (
      <span class="muted" title="You lack the status right">
        {NONE}
      </span>
    );
  const tone = { running: "good", stopped: "muted", failed: "bad" }[status.state];
  return <span class={`badge ${tone}`}>{status.state}</span>;
}

function Loss({ status }: Session): JSX.Element {
  if (!status?.gaps) return <>{count(status?.lost_events)}</>;
  return (
    <span class="warn">
      {count(status.lost_events)} in {plural(status.gaps, "gap")}
    </span>
  );
}

function Views({ name, allow }: Session): JSX.Element | null {
  if (!allow.includes("subscribe")) return null;
  return (
    <span class="row">
      <a href={link({ screen: "cpu", source: sessionSource(name) })} aria-label={`CPU of ${name}`}>
        CPU
      </a>
      <a
        href={link({ screen: "events", source: sessionSource(name) })}
        aria-label={`Events of ${name}`}
      >
        Events
      </a>
    </span>
  );
}

const SESSION_COLUMNS: Column<Session>[] = [
  { ...textColumn("Session", ({ name }) => name), cell: ({ name }) => <strong>{name}</strong> },
  { title: "State", cell: State },
  { title: "Watch", cell: Views },
  textColumn("Source", ({ status }) => status?.source ?? NONE),
  textColumn("Starts", ({ status }) => status?.start.replace("_", " ") ?? NONE),
  numberColumn("Events/s", ({ rate }) => rate && Math.round(rate)),
  numberColumn("Events", ({ status }) => status?.events),
  { title: "Lost", kind: "number", cell: Loss },
  numberColumn(
    "History",
    ({ status }) => status?.history?.span_ms,
    (ms) => duration(Number(ms) * 1e6),
  ),
];

type SubscriberRow = Subscriber & { session: string };

const SUBSCRIBER_COLUMNS: Column<SubscriberRow>[] = [
  textColumn("Session", (row) => row.session),
  textColumn("User", (row) => row.user),
  numberColumn("Process", (row) => row.pid, String),
  numberColumn("Matched", (row) => row.matched),
  numberColumn("Delivered", (row) => row.delivered),
  {
    ...numberColumn("Dropped", (row) => row.dropped),
    cell: ({ dropped }) => <span class={dropped ? "warn" : ""}>{count(dropped)}</span>,
  },
  numberColumn("Queued", (row) => row.queued),
  {
    ...numberColumn("Queue", (row) => row.queued_bytes),
    cell: (row) => `${bytes(row.queued_bytes)} of ${bytes(row.queue_limit_bytes)}`,
  },
  numberColumn(
    "Lag",
    (row) => row.lag_ms,
    (ms) => `${count(ms)} ms`,
  ),
];

function figures(sessions: Session[], subscriberRows: SubscriberRow[]): Figure[] {
  const running = sessions.filter(({ status }) => status?.state === "running").length;
  const counted = sessions.filter(({ status }) => status?.events !== undefined);
  const rate = counted.reduce((sum, { rate }) => sum + (rate ?? 0), 0);
  const lost = counted.reduce((sum, { status }) => sum + BigInt(status?.lost_events ?? 0), 0n);
  return [
    { label: "Sessions running", value: `${running} of ${sessions.length}` },
    { label: "Events a second", value: counted.length ? count(Math.round(rate)) : NONE },
    { label: "Subscribers", value: count(subscriberRows.length) },
    {
      label: "Events lost at the source",
      value: counted.length ? count(String(lost)) : NONE,
      tone: lost ? "warn" : undefined,
    },
  ];
}

function Rates({ daemon: { sessions, past } }: { daemon: Daemon }): JSX.Element | null {
  const shown = sessions.filter(({ status }) => status?.events).slice(0, SERIES_COLOURS);
  if (!shown.length) return null;
  const now = past.at(-1)?.seconds ?? 0;
  const moments = past.slice(1);
  const series = shown.map(({ name }) => ({
    label: name,
    values: moments.map((moment) => moment.sessions.find((one) => one.name === name)?.rate ?? null),
  }));
  return (
    <Card title="Events a second">
      <TimeChart
        label="Events a second by session"
        times={moments.map(({ seconds }) => seconds - now)}
        range={[Math.min((moments[0]?.seconds ?? now) - now, -30), 0]}
        series={series}
        formatValue={compact}
        formatTime={(seconds) => (seconds > -0.5 ? "now" : `${Math.round(-seconds)} s ago`)}
        height={150}
      />
    </Card>
  );
}

export function Sessions({
  daemon,
  refresh,
}: {
  daemon: Daemon;
  refresh: () => void;
}): JSX.Element {
  const { sessions } = daemon;
  const [failure, setFailure] = useState("");
  const [busy, setBusy] = useState<string[]>([]);
  const act = (action: Action, name: string): void => {
    if (busy.includes(name)) return;
    setFailure("");
    setBusy((busy) => [...busy, name]);
    perform(action, name)
      .catch((thrown) => setFailure(`${action} ${name}: ${Problem.from(thrown).message}`))
      .finally(() => {
        setBusy((busy) => busy.filter((other) => other !== name));
        refresh();
      });
  };
  const buttons = (session: Session): JSX.Element[] =>
    actionsOf(session).map((action) => (
      <button
        class="small"
        aria-label={`${action} ${session.name}`}
        aria-busy={busy.includes(session.name)}
        onClick={() => act(action, session.name)}
      >
        {action}
      </button>
    ));
  const subscriberRows = sessions.flatMap(
    ({ name, status }) => status?.subscribers.map((one) => ({ ...one, session: name })) ?? [],
  );
  return (
    <>
      {failure && <Notice tone="bad">{failure}</Notice>}
      {sessions.map(
        ({ name, status }) =>
          status?.error && (
            <Notice tone="bad">
              {name}: {status.error}
            </Notice>
          ),
      )}
      {sessions.some(({ status }) => status) && (
        <Figures figures={figures(sessions, subscriberRows)} />
      )}
      <Card title="Sessions">
        <Table
          label="Sessions"
          rows={sessions}
          columns={[...SESSION_COLUMNS, { title: "Actions", kind: "number", cell: buttons }]}
        />
      </Card>
      <Rates daemon={daemon} />
      <Card title="Subscribers" note="matched = delivered + dropped + queued">
        {subscriberRows.length ? (
          <Table label="Subscribers" rows={subscriberRows} columns={SUBSCRIBER_COLUMNS} />
        ) : (
          <Empty title="No subscribers that you may see">
            Watch a session above, or run <code>etwctl tail SESSION</code>.
          </Empty>
        )}
      </Card>
    </>
  );
}
