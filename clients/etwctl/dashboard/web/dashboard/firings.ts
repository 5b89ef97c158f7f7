/** Polls /api/v1/firings for the sessions that may have triggers. */
import { useCallback, useEffect, useState } from "preact/hooks";
import type { Exact } from "../shared/exact";
import { call, Problem } from "./api";
import type { Session } from "./daemon";

const POLL_MS = 1000;
/** Without one of these it does not ask, since each denial would be a line in the audit log. */
const RIGHTS = ["status", "trigger", "snapshot"];
const DENIED = new Problem("PERMISSION_DENIED", "they need 'status', 'trigger' or 'snapshot'");

export interface Trigger {
  name: string;
  condition: string;
  action: string;
  saves_snapshot: boolean;
  fired?: Exact;
  suppressed?: Exact;
}

export interface SavedSnapshot {
  id: string;
  file: string;
  bytes: Exact;
  saved: string;
  unfinished: boolean;
}

export interface Firing {
  trigger: string;
  time: string;
  cause: string;
  snapshots: SavedSnapshot[];
  error: string;
}

/** As FiringsReply in service.proto. */
export interface Firings {
  triggers: Trigger[];
  firings: Firing[];
  omitted_snapshots: Exact;
  snapshots_error: string;
  firings_denied: string;
  causes_denied: string;
}

/** By the session's name. */
export type FiringsBySession = Map<string, Firings | Problem>;

/** A session that has a history may still have the snapshots of triggers that were removed. */
function mayHaveFirings({ status }: Session): boolean {
  return status?.events === undefined || status.triggers.length > 0 || !!status.history;
}

async function ask(sessions: Session[], signal: AbortSignal): Promise<FiringsBySession> {
  const answers: FiringsBySession = new Map();
  for (const { name: session, allow } of sessions) {
    if (!RIGHTS.some((right) => allow.includes(right))) {
      answers.set(session, DENIED);
      continue;
    }
    const answer = call<Firings>("GET", "v1/firings", { session }, signal);
    answers.set(session, await answer.catch((thrown) => Problem.from(thrown)));
  }
  return answers;
}

/** Undefined until the first answers. Also gives a function that asks again at once. */
export function useFirings(sessions: Session[]): [FiringsBySession | undefined, () => void] {
  const [answers, setAnswers] = useState<FiringsBySession>();
  const [round, setRound] = useState(0);
  const refresh = useCallback(() => setRound((round) => round + 1), []);
  const wanted = sessions.filter(mayHaveFirings);
  const names = wanted.map(({ name }) => name).join();
  useEffect(() => {
    const stop = new AbortController();
    let timer = 0;
    void ask(wanted, stop.signal).then((next) => {
      if (stop.signal.aborted) return;
      setAnswers(next);
      timer = setTimeout(refresh, POLL_MS);
    });
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [names, round]);
  return [answers, refresh];
}
