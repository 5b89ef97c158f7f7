/** How a screen shows that an answer is on its way, or cannot come. */
import type { ComponentChildren, JSX } from "preact";
import { Empty } from "../shared/parts";
import type { Answered } from "./answers";
import { NO_SERVER } from "./api";

export function Progress({ share, label }: { share?: number; label: string }): JSX.Element | null {
  if (share === undefined) return null;
  return (
    <span class="progress muted">
      <progress value={share} aria-label={label} /> {label} {Math.round(100 * share)}%
    </span>
  );
}

type State = Pick<Answered<unknown>, "answer" | "isStale" | "progress" | "problem">;

/** Fades an answer to an earlier question, and stands in for one that there has never been. */
export function Pending(props: { of: State; children: ComponentChildren }): JSX.Element {
  const { answer, isStale, progress, problem } = props.of;
  /* The shell tells of a bad filter, and of a server that has gone. */
  const isSaid = problem?.status === "INVALID_ARGUMENT" || problem?.status === NO_SERVER;
  if (problem && (!answer || (isStale && !isSaid)))
    return <Empty title="Nothing can be shown">{problem.message}</Empty>;
  return (
    <div class="pending" aria-busy={isStale}>
      {isStale && <Progress share={progress} label="Searching" />}
      <div class="answer">{answer ? props.children : <p class="empty">Loading…</p>}</div>
    </div>
  );
}
