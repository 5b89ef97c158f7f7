/** Polls the daemon's status once a second. */
import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { call, Problem, type Identity, type SessionStatus } from "./api";

const POLL_MS = 1000;
const RATES_KEPT = 120;

export interface Session {
  name: string;
  allow: string[];
  /** Absent without the `status` right. */
  status?: SessionStatus;
  /** Events a second. */
  rate?: number;
}

export interface Moment {
  seconds: number;
  sessions: Session[];
}

export interface Daemon {
  identity?: Identity;
  sessions: Session[];
  past: Moment[];
  /** While this is set, the other members hold the data from before the error. */
  problem?: Problem;
}

async function statuses(): Promise<SessionStatus[]> {
  try {
    return (await call<{ sessions: SessionStatus[] }>("GET", "status")).sessions;
  } catch (thrown) {
    if (Problem.from(thrown).status === "PERMISSION_DENIED") return [];
    throw thrown;
  }
}

function rateSince(
  last: Moment | undefined,
  now: number,
  status?: SessionStatus,
): number | undefined {
  const before = last?.sessions.find(({ name }) => name === status?.name)?.status?.events;
  if (!last || before === undefined || status?.events === undefined) return undefined;
  const added = Number(BigInt(status.events) - BigInt(before));
  return added < 0 ? undefined : added / (now - last.seconds);
}

async function ask({ past }: Daemon): Promise<Daemon> {
  const identity = await call<Identity>("GET", "whoami");
  const all = await statuses();
  const seconds = performance.now() / 1000;
  const sessions = identity.sessions.map(({ session: name, allow }) => {
    const status = all.find((one) => one.name === name);
    return { name, allow, status, rate: rateSince(past.at(-1), seconds, status) };
  });
  return { identity, sessions, past: [...past, { seconds, sessions }].slice(-RATES_KEPT) };
}

/** Returns the daemon's state, and a function that refreshes it at once. A dashboard of files has
 * no daemon to ask. */
export function useDaemon(hasDaemon: boolean): [Daemon, () => void] {
  const [daemon, setDaemon] = useState<Daemon>({ sessions: [], past: [] });
  const latest = useRef(daemon);
  const [round, setRound] = useState(0);
  const refresh = useCallback(() => setRound((round) => round + 1), []);
  useEffect(() => {
    if (!hasDaemon) return;
    let isCurrent = true;
    let timer = 0;
    void ask(latest.current)
      .catch((thrown) => ({ ...latest.current, problem: Problem.from(thrown) }))
      .then((next) => {
        if (!isCurrent) return;
        setDaemon((latest.current = next));
        timer = setTimeout(refresh, POLL_MS);
      });
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [round]);
  return [daemon, refresh];
}
