/** How long each thread waited, why, on which stack, and who woke it. */
import type { JSX } from "preact";
import type { Exact } from "../shared/exact";
import { count, dateAndTime, duration, NONE, plural } from "../shared/format";
import { Card, Notice } from "../shared/parts";
import { CallStack } from "./code";
import { Absent, Footnote, LeftOut, OwnerName } from "./common";
import type { Report, Thread, WaitCause, WaitingThread, Waits, WaitTimes } from "./data";
import { Outline, OutlineRow } from "./outline";

const TITLE = "Waits";

const time = (ns: Exact): string => (ns ? duration(ns) : NONE);

function timeCells(times: WaitTimes): (string | JSX.Element)[] {
  return [
    time(times.blocked_ns),
    time(times.ready_ns),
    count(times.waits),
    <span title={`From ${dateAndTime(times.longest_time)} UTC`}>{time(times.longest_ns)}</span>,
  ];
}

function ThreadName({ thread }: { thread: Thread }): JSX.Element {
  return (
    <>
      <OwnerName owner={thread} /> <span class="muted">thread {thread.tid}</span>{" "}
      <bdi>{thread.thread}</bdi>
    </>
  );
}

function Cause({ cause, isOpen }: { cause: WaitCause; isOpen: boolean }): JSX.Element {
  const { waker, woken_by, kind } = cause;
  const label = (
    <>
      {cause.reason} {kind !== "ready" && kind !== "other" && <span class="tag">{kind}</span>}{" "}
      <span class="muted">
        {woken_by === "dpc" && "woken by a DPC or an interrupt"}
        {woken_by === "nobody" && "until the trace ended"}
        {waker && "woken by "}
      </span>
      {waker && <ThreadName thread={{ ...waker, file: undefined }} />}
    </>
  );
  const stacks = (): JSX.Element => (
    <div class="stacks">
      <CallStack title="Waited in" {...cause} />
      {waker && <CallStack title="The longest wait was ended from" {...waker} />}
    </div>
  );
  const inside = cause.stack || waker?.stack ? stacks : undefined;
  return (
    <OutlineRow label={label} cells={["", ...timeCells(cause)]} inside={inside} isOpen={isOpen} />
  );
}

function threadRow(thread: WaitingThread, index: number): JSX.Element {
  const causes = (): JSX.Element => (
    <>
      {thread.causes.rows.map((cause, place) => (
        <Cause cause={cause} isOpen={!index && !place} />
      ))}
      {thread.causes.left_out > 0 && (
        <p class="line muted">and {plural(thread.causes.left_out, "lesser cause")}</p>
      )}
    </>
  );
  return (
    <OutlineRow
      label={
        <>
          <ThreadName thread={thread} />{" "}
          {thread.unknown_waits > 0 && (
            <span class="tag warn">{plural(thread.unknown_waits, "wait")} left out</span>
          )}
        </>
      }
      cells={[time(thread.cpu_ns), ...timeCells(thread)]}
      inside={causes}
      isOpen={!index}
    />
  );
}

function Doubts({ waits }: { waits: Waits }): JSX.Element {
  return (
    <>
      {waits.unknown_waits > 0 && (
        <Footnote>
          Left out: {plural(waits.unknown_waits, "wait")} during which events are missing.
        </Footnote>
      )}
      {waits.unsplit_waits > 0 && (
        <Footnote>
          No ReadyThread event ends {plural(waits.unsplit_waits, "wait")}, so their waker is
          unknown, and their ready time counts as blocked.{" "}
          {!waits.wakes && (
            <>
              On Windows, add <code>kernel: [ready_thread]</code> to the session.
            </>
          )}
        </Footnote>
      )}
      {waits.unplaced_waits > 0 && (
        <Footnote>
          There were too many causes to keep those of {plural(waits.unplaced_waits, "wait")}.
        </Footnote>
      )}
    </>
  );
}

export function WaitsByThread({ waits, cpu }: Report): JSX.Element {
  if (!cpu.switches_are_reliable)
    return (
      <Card title={TITLE} note="They cannot be known, since context switches are missing.">
        {null}
      </Card>
    );
  if (!waits.rows.length && !waits.unknown_waits)
    return cpu.switches ? (
      <Card title={TITLE} note="No thread is known to have waited.">
        {null}
      </Card>
    ) : (
      <Absent title={TITLE} what="context switches" groups="kernel: [cswitch, ready_thread]" />
    );
  const note = "Ready is time spent waiting for a processor. Threads that merely sleep come last.";
  return (
    <Card title={TITLE} note={note}>
      {waits.lacks_processors && (
        <div class="padded">
          <Notice tone="warn">
            Some processors have no context switches. If a filter removed them, time that a thread
            ran there shows as waiting.
          </Notice>
        </div>
      )}
      <Outline
        titles={["Thread and reasons", "Ran", "Blocked", "Ready", "Waits", "Longest"]}
        rows={waits.rows.map(threadRow)}
        limit={10}
      />
      <LeftOut rows={waits.left_out} what="threads that rank lower" />
      <Doubts waits={waits} />
    </Card>
  );
}
