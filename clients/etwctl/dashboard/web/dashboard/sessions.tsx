/** The Sessions screen: each session's state, rate and loss, what may be done to it, and who reads it. */
import type { JSX } from "preact";
import { TimeChart } from "../shared/chart";
import { compact, duration, NONE } from "../shared/format";
import { Card, Figures, Notice } from "../shared/parts";
import { numberColumn, Table, textColumn, type Column } from "../shared/table";
import { SERIES_COLOURS } from "../shared/theme";
import { OutcomeNotice, useActions, type Action, type Actions, type Outcome } from "./actions";
import { request } from "./api";
import type { Daemon, Session } from "./daemon";
import { useScreenMissing } from "./screen_missing";
import type { ScreenProps } from "./screens";
import { link, sessionSource } from "./selection";
import { lossText, missingFromTotals, totals } from "./session_totals";
import "./sessions.css";
import { downloadSnapshot, openSnapshot } from "./snapshots";
import { Subscribers, SubscriberWarnings } from "./subscribers";

const WATCHING_SCREENS = { cpu: "CPU", events: "Events", statistics: "Statistics" };

function controlActions({ name, allow, status }: Session): Action[] {
  const ask = (route: string, done: string) => async (): Promise<string> => {
    await request("POST", route, { session: name });
    return `Session ${name} has ${done}.`;
  };
  const isRunning = status?.state === "running";
  const start = { label: `Start ${name}`, text: "Start", run: ask("start", "started") };
  const stop = { label: `Stop ${name}`, text: "Stop", run: ask("stop", "stopped") };
  if (!allow.includes("control")) return [];
  return [
    { ...start, obstacle: isRunning && "It is running" },
    { ...stop, obstacle: status?.state === "stopped" && "It is not running" },
  ];
}

/** The status says whether there is a history only to those who may see its counts. */
function snapshotActions({ name, allow, status }: Session): Action[] {
  if (!allow.includes("snapshot") || (status?.events !== undefined && !status.history)) return [];
  return [
    { label: `Open a snapshot of ${name}`, text: "Open", run: () => openSnapshot(name) },
    {
      label: `Download a snapshot of ${name}`,
      text: "Download",
      run: () => downloadSnapshot(name),
    },
  ];
}

function State({ status }: Session): JSX.Element {
  const tones = { running: "good", stopped: "muted", failed: "bad" };
  if (!status) return <span class="muted">hidden</span>;
  return <span class={`badge ${tones[status.state]}`}>{status.state}</span>;
}

function Loss({ status }: Session): JSX.Element {
  if (status?.events === undefined) return <>{NONE}</>;
  return <span class={status.gaps ? "warn" : ""}>{lossText([status])}</span>;
}

function Links({ name, allow }: Session): JSX.Element | null {
  if (!allow.includes("subscribe")) return null;
  return (
    <span class="row">
      {Object.entries(WATCHING_SCREENS).map(([screen, title]) => (
        <a href={link({ screen, source: sessionSource(name) })} aria-label={`${title} of ${name}`}>
          {title}
        </a>
      ))}
    </span>
  );
}

function columnsOf(sessions: Session[], actions: Actions): Column<Session>[] {
  const buttons = (title: string, of: (session: Session) => Action[]): Column<Session>[] =>
    sessions.flatMap(of).length
      ? [
          {
            title,
            cell: (session) => <span class="buttons">{of(session).map(actions.button)}</span>,
          },
        ]
      : [];
  return [
    { ...textColumn("Session", ({ name }) => name), cell: ({ name }) => <strong>{name}</strong> },
    { title: "State", cell: State },
    ...buttons("Control", controlActions),
    ...buttons("Snapshot", snapshotActions),
    { title: "Watch", cell: Links },
    textColumn("Source", ({ status }) => status?.source ?? NONE),
    textColumn("Starts", ({ status }) => status?.start.replace("_", " ") ?? NONE),
    numberColumn("Events/s", ({ rate }) => rate && Math.round(rate)),
    numberColumn("Events", ({ status }) => status?.events),
    { title: "Lost", kind: "number", cell: Loss },
    numberColumn(
      "History",
      ({ status }) => status?.history?.span_ms,
      (ms) => (ms ? duration(Number(ms) * 1e6) : "empty"),
    ),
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

/** A session's error, unless the notice of a failed Start already says it. */
function errorOf({ name, status }: Session, outcome?: Outcome): string | undefined {
  const isTold = outcome?.label === `Start ${name}` && outcome.hasFailed;
  return isTold && outcome.message.includes(status?.error ?? "") ? undefined : status?.error;
}

export function Sessions({ daemon, refresh }: ScreenProps): JSX.Element {
  const { sessions, identity } = daemon;
  const actions = useActions(refresh);
  useScreenMissing(missingFromTotals(sessions, identity?.user ?? "you"));
  return (
    <>
      <SubscriberWarnings sessions={sessions} />
      {sessions.some(({ status }) => status) && (
        <div class="totals">
          <Figures figures={totals(sessions)} />
        </div>
      )}
      <Card title="Sessions" class="sessions">
        <Table
          label="Sessions"
          rows={sessions}
          keyOf={({ name }) => name}
          columns={columnsOf(sessions, actions)}
        />
      </Card>
      {sessions.map(
        (session) =>
          errorOf(session, actions.outcome) && (
            <Notice tone="bad">
              {session.name}: {session.status?.error}
            </Notice>
          ),
      )}
      <Rates daemon={daemon} />
      <Subscribers sessions={sessions} />
      <OutcomeNotice {...actions} />
    </>
  );
}
