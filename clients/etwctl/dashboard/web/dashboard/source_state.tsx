/** Says why a source has stopped, or has nothing yet. What it lacks is for <Missing> to say. */
import type { JSX } from "preact";
import { Notice } from "../shared/parts";
import type { Session } from "./daemon";
import { outlastsRuns, type Source } from "./source";

interface Props {
  source: Source;
  session?: Session;
  again: () => void;
}

const sentence = (text: string): string => `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;

export function SourceState({ source, session, again }: Props): JSX.Element | null {
  const { failure, isSession, is_reading, notice } = source;
  if (failure && isSession && failure.status === "UNAVAILABLE") return null;
  if (failure)
    return (
      <Notice tone="bad">
        {sentence(failure.message)}
        {isSession && <button onClick={again}>Try again</button>}
      </Notice>
    );
  if (outlastsRuns(session) && session?.status?.state !== "running")
    return (
      <Notice>
        This session is not running. Events will come when it starts. {session?.status?.error}
      </Notice>
    );
  if (isSession && !is_reading && !outlastsRuns(session))
    return (
      <Notice>
        The session has ended. <button onClick={again}>Watch again</button>
      </Notice>
    );
  return notice ? <Notice>{sentence(notice)}</Notice> : null;
}
