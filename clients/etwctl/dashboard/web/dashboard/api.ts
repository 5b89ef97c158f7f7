/** The one way to call the routes in routes.c, which notices when the server has gone; and the types
 * of the daemon's replies. A route is what follows /api/, such as "status" or "v1/stats". */
import { useEffect, useState } from "preact/hooks";
import { parseExact, type Exact } from "../shared/exact";

export interface TraceFile {
  path: string;
  session: string;
  bytes: number;
  processors: number;
  began: string;
  lost_events: Exact;
  lost_buffers: Exact;
}

export interface Subscriber {
  pid: number;
  program: string;
  user: string;
  matched: Exact;
  delivered: Exact;
  dropped: Exact;
  queued: Exact;
  queued_bytes: number;
  queue_limit_bytes: number;
  lag_ms: number;
  skips: Exact;
}

/** As Query in service.proto. */
export interface NamedQuery {
  name: string;
  events: string[];
  where: string;
  by: string[];
  values: string[];
  every_ns: Exact;
  span?: { start: string[]; stop: string[]; key: string[]; stop_key: string[]; timeout_ns: Exact };
}

/** The counts are absent for a user who may not see every event. */
export interface SessionStatus {
  name: string;
  state: "running" | "stopped" | "failed";
  error: string;
  start: string;
  source: string;
  events?: Exact;
  gaps?: Exact;
  lost_events?: Exact;
  history?: { span_ms: number };
  subscribers: Subscriber[];
  triggers: { name: string }[];
  outputs: { kind: string }[];
  queries: string[];
  query_settings: NamedQuery[];
}

export interface Identity {
  user: string;
  administrator: boolean;
  sessions: { session: string; allow: string[] }[];
}

/** The server could not be reached at all. */
export const NO_SERVER = "NO_SERVER";

export class Problem extends Error {
  /** `status` is the name of a gRPC status code, or NO_SERVER. */
  constructor(
    readonly status: string,
    message: string,
  ) {
    super(message);
  }

  static from(thrown: unknown): Problem {
    return thrown instanceof Problem
      ? thrown
      : new Problem(NO_SERVER, "etwctl dashboard does not answer");
  }

  /** Whether the error is transient, so that a retry may succeed. */
  get isPassing(): boolean {
    return [
      NO_SERVER,
      "UNAVAILABLE",
      "DEADLINE_EXCEEDED",
      "RESOURCE_EXHAUSTED",
      "ABORTED",
    ].includes(this.status);
  }
}

/** A list repeats its name, and what is undefined is left out. */
export type Query = Record<string, string | number | boolean | string[] | undefined>;

const token = new URLSearchParams(location.search).get("token");
const CONTACT = "contactchange";
let lostContact: Problem | undefined;

function noteContact(problem?: Problem): void {
  if (problem?.status === lostContact?.status) return;
  lostContact = problem;
  dispatchEvent(new Event(CONTACT));
}

/** Why the last call did not reach etwctl, or was not let in. The shell says so on every screen. */
export function useLostContact(): Problem | undefined {
  const [problem, setProblem] = useState(lostContact);
  useEffect(() => {
    const update = (): void => setProblem(lostContact);
    addEventListener(CONTACT, update);
    update();
    return () => removeEventListener(CONTACT, update);
  }, []);
  return problem;
}

/** Rejects with a Problem. A `signal` that times out counts as a server that has gone. */
export async function request(
  method: "GET" | "POST",
  route: string,
  query: Query = {},
  signal?: AbortSignal,
): Promise<Response> {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values ?? []].flat().map((value) => [name, String(value)]),
  );
  const response = await fetch(`api/${route}?${new URLSearchParams(pairs)}`, {
    method,
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal,
  }).catch((thrown: Error) => {
    if (thrown.name === "AbortError") throw new Problem("CANCELLED", "it is no longer wanted");
    noteContact(Problem.from(thrown));
    throw Problem.from(thrown);
  });
  const status = response.headers.get("Etwd-Status") ?? NO_SERVER;
  const problem = response.ok ? undefined : new Problem(status, (await response.text()).trim());
  noteContact([NO_SERVER, "UNAUTHENTICATED"].includes(status) ? problem : undefined);
  if (problem) throw problem;
  return response;
}

export async function call<T>(
  method: "GET" | "POST",
  route: string,
  query?: Query,
  signal?: AbortSignal,
): Promise<T> {
  return parseExact<T>(await (await request(method, route, query, signal)).text());
}

/** The records of a reply of JSON lines, in the groups that they arrive in. It throws a Problem for
 * an `error` record, and if the reply breaks off. Aborting `signal` stops the server's work. */
export async function* records<T extends object>(
  route: string,
  query: Query,
  signal: AbortSignal,
): AsyncGenerator<T[]> {
  const response = await request("GET", route, query, signal);
  const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ;) {
    const { done, value } = await reader.read().catch((thrown) => {
      throw signal.aborted ? new Problem("CANCELLED", "it is no longer wanted") : thrown;
    });
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop() ?? "";
    const group = lines.map((line) => parseExact<T & { error?: Problem }>(line));
    const error = group.at(-1)?.error;
    yield error ? group.slice(0, -1) : group;
    if (error) throw new Problem(error.status, error.message);
  }
}
