/** The Triggers screen: each session's triggers, their latest firings and their snapshots. */
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { bytes, count, dateAndTime, plural } from "../shared/format";
import type { MissingItem } from "../shared/missing";
import { Card, Empty, Notice } from "../shared/parts";
import { useHeldWhilePressed } from "../shared/press";
import { ShowMore } from "../shared/table";
import { OutcomeNotice, useActions, type Actions } from "./actions";
import { call, Problem } from "./api";
import type { Session } from "./daemon";
import { useFirings, type Firing, type Firings, type SavedSnapshot, type Trigger } from "./firings";
import { useScreenMissing } from "./screen_missing";
import type { ScreenProps } from "./screens";
import { causeOf, downloadSnapshot, openSnapshot } from "./snapshots";
import type { ListedSource } from "./source";
import "./triggers.css";

const FIRINGS_SHOWN = 10; // before "Show more"

interface Props {
  session: Session;
  reply: Firings;
  actions: Actions;
  /** The snapshots that are open. */
  listed: ListedSource[];
  /** Holds the screen still while the pointer is pressed. */
  hold: () => void;
}

async function fire(session: string, trigger: string): Promise<string> {
  const { outcome } = await call<{ outcome: string }>("POST", "trigger", { session, trigger });
  if (outcome === "resting")
    throw new Problem("FAILED_PRECONDITION", "it has fired lately, and its cooldown is not over");
  return outcome === "fired"
    ? `${trigger} has fired.`
    : `The daemon has accepted the request. You may not see whether ${trigger} fired.`;
}

function TriggerItem(props: Props & { trigger: Trigger }): JSX.Element {
  const { trigger, session, actions, reply } = props;
  /* The daemon has a cause for each firing that it remembers. */
  const listed = reply.firings.filter((one) => one.trigger === trigger.name);
  const hasEarlier = !reply.causes_denied && listed.some((one) => !one.cause);
  const { name, condition, action, fired, suppressed } = trigger;
  const state = session.status?.state ?? "running";
  return (
    <li>
      <strong>{name}</strong>
      <div class="what">
        {condition ? <code>{condition}</code> : <span class="muted">Its condition is hidden</span>}
        <span class="remark muted">{action}</span>
      </div>
      <div class="end">
        {fired !== undefined && (
          <span>
            {plural(fired, "firing")}
            {hasEarlier && <span class="remark muted">since the last restart or reload</span>}
            {!!suppressed && (
              <span class="remark muted">{count(suppressed)} ignored in a cooldown</span>
            )}
          </span>
        )}
        {session.allow.includes("trigger") &&
          actions.button({
            label: `Fire ${name} of ${session.name}`,
            text: "Fire",
            run: () => fire(session.name, name),
            obstacle: state !== "running" && "The session is not running",
          })}
      </div>
    </li>
  );
}

function SnapshotButtons(props: Props & { snapshot: SavedSnapshot }): JSX.Element {
  const { session, actions, snapshot } = props;
  if (snapshot.unfinished) return <span class="badge">being written</span>;
  return (
    <span class="row wrap">
      <span class="muted" title={snapshot.file}>
        {bytes(snapshot.bytes)}
      </span>
      {actions.button({
        label: `Open ${snapshot.file}`,
        text: "Open",
        run: () => openSnapshot(session.name, snapshot.id),
      })}
      {actions.button({
        label: `Download ${snapshot.file}`,
        text: "Download",
        run: () => downloadSnapshot(session.name, snapshot),
      })}
    </span>
  );
}

function NoSnapshot({ firing, reply }: Props & { firing: Firing }): JSX.Element | null {
  if (firing.error) return <span class="bad">No snapshot: {firing.error}</span>;
  const saves = reply.triggers.find(({ name }) => name === firing.trigger)?.saves_snapshot;
  if (!saves || reply.causes_denied || reply.snapshots_error) return null;
  return (
    <span class="muted" title="It has not begun yet, or has been deleted or renamed">
      No snapshot listed
    </span>
  );
}

function FiringItem(props: Props & { firing: Firing }): JSX.Element {
  const { trigger, time, snapshots } = props.firing;
  const opened = props.listed.find(({ name }) =>
    snapshots.some(({ file }) => name === `snapshot:${file}`),
  );
  const cause = props.firing.cause || causeOf(opened);
  const unknown = props.reply.causes_denied
    ? "Its cause is hidden"
    : "Open its snapshot to see the cause";
  return (
    <li>
      {time ? (
        <time dateTime={time}>{dateAndTime(time)}</time>
      ) : (
        <span class="muted">saved {dateAndTime(snapshots[0]?.saved ?? "").slice(0, 19)}</span>
      )}
      <div class="what">
        <strong>{trigger}</strong>{" "}
        <bdi class={cause ? "" : "muted"}>
          {cause === "request" ? "on request" : cause || unknown}
        </bdi>
      </div>
      <div class="end">
        {snapshots.map((snapshot) => (
          <SnapshotButtons {...props} snapshot={snapshot} />
        ))}
        {!snapshots.length && <NoSnapshot {...props} />}
      </div>
    </li>
  );
}

function FiringList(props: Props): JSX.Element | null {
  const { firings, triggers, firings_denied, omitted_snapshots } = props.reply;
  const [limit, setLimit] = useState(FIRINGS_SHOWN);
  if (firings_denied) return null;
  const isForgetful = triggers.some(
    ({ name, fired }) => Number(fired) > firings.filter(({ trigger }) => trigger === name).length,
  );
  const notes = [
    firings.length ? "times are in UTC" : "none yet",
    isForgetful && "older ones are forgotten",
    !!omitted_snapshots && `the folder has ${plural(omitted_snapshots, "older snapshot")}`,
  ];
  return (
    <>
      <h3>
        Latest firings <span>{notes.filter(Boolean).join("; ")}</span>
      </h3>
      <ol aria-label={`Firings of ${props.session.name}`} onPointerDown={props.hold}>
        {firings.slice(0, limit).map((firing, index) => (
          <FiringItem key={firing.snapshots[0]?.id ?? index} {...props} firing={firing} />
        ))}
      </ol>
      <ShowMore total={firings.length} limit={limit} setLimit={setLimit} />
    </>
  );
}

function SessionTriggers(props: Props): JSX.Element {
  const { session, reply } = props;
  const state = session.status?.state ?? "running";
  return (
    <Card title={session.name} class="triggers" note={state !== "running" && `is not running`}>
      <ul aria-label={`Triggers of ${session.name}`} onPointerDown={props.hold}>
        {reply.triggers.map((trigger) => (
          <TriggerItem key={trigger.name} {...props} trigger={trigger} />
        ))}
      </ul>
      <FiringList {...props} />
    </Card>
  );
}

const hasContent = (reply: Firings): boolean => reply.triggers.length + reply.firings.length > 0;

function missingOf(session: string, answer: Firings | Problem): MissingItem[] {
  const hidden = (what: string, advice: string): MissingItem[] => [
    { kind: "hidden", text: `the ${what} of session ${session} are hidden`, advice },
  ];
  if (answer instanceof Problem)
    return answer.status === "PERMISSION_DENIED" ? hidden("triggers", answer.message) : [];
  if (answer.snapshots_error) {
    const text = `the snapshots of session ${session} cannot be listed`;
    return [{ kind: "warning", text, advice: answer.snapshots_error }];
  }
  if (!answer.causes_denied || !hasContent(answer)) return [];
  const firings = answer.firings_denied ? "firings, conditions" : "conditions, causes";
  return hidden(`${firings} and snapshots`, answer.causes_denied);
}

export function Triggers({ daemon, listed }: ScreenProps): JSX.Element | null {
  const [latest, refresh] = useFirings(daemon.sessions);
  const [answers, hold] = useHeldWhilePressed(latest);
  const actions = useActions(refresh);
  const missing = [...(answers ?? [])].flatMap(([session, answer]) => missingOf(session, answer));
  useScreenMissing(missing);
  if (!answers) return null;
  const cards = daemon.sessions.flatMap((session) => {
    const reply = answers.get(session.name);
    if (reply instanceof Problem)
      return reply.status === "PERMISSION_DENIED" || daemon.problem ? (
        []
      ) : (
        <Notice tone="bad">
          {session.name}: {reply.message}
        </Notice>
      );
    return reply && hasContent(reply) ? (
      <SessionTriggers key={session.name} session={session} {...{ reply, actions, listed, hold }} />
    ) : (
      []
    );
  });
  return (
    <>
      {cards}
      {!cards.length && !daemon.problem && (
        <Empty title={missing.length ? "No triggers that you may see" : "No session has a trigger"}>
          A trigger saves a session's recent past when an event comes, or a figure passes a
          threshold. Statistics gives the YAML of one for any query.
        </Empty>
      )}
      <OutcomeNotice {...actions} />
    </>
  );
}
