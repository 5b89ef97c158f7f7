/** Asks the routes of views/views.h, whose replies report their progress and end with an answer. */
import { useEffect, useRef, useState } from "preact/hooks";
import { Problem, records, type Query } from "./api";

const RETRY_MS = 1000;
/** After a question that took this long, the same is not asked again for that many times as long. */
const REST_FACTOR = 2;

export interface Listener<Row> {
  onRows?: (rows: Row[]) => void;
  onProgress?: (share: number) => void;
}

/** Rejects with a Problem. */
export async function ask<Answer, Row = never>(
  route: string,
  query: Query,
  signal: AbortSignal,
  { onRows, onProgress }: Listener<Row> = {},
): Promise<Answer> {
  let answer: Answer | undefined;
  try {
    for await (const group of records<{ answer?: Answer; progress?: number }>(
      route,
      query,
      signal,
    )) {
      if (signal.aborted) break;
      const rows = group.filter((record) => "row" in record) as Row[];
      if (rows.length) onRows?.(rows);
      for (const record of group) {
        if (record.progress !== undefined) onProgress?.(record.progress);
        answer ??= record.answer;
      }
    }
  } catch (thrown) {
    throw Problem.from(thrown);
  }
  if (answer && !signal.aborted) return answer;
  throw new Problem("ABORTED", "the answer broke off");
}

export interface Answered<Answer, Row = never> {
  /** The latest, which is kept until the next has come. */
  answer?: Answer;
  rows: Row[];
  /** The answer is to an earlier question. */
  isStale: boolean;
  progress?: number;
  problem?: Problem;
}

/** A new `query` supersedes the last at once. A new `version` says that the data has changed, and
 * the same is asked again when the server has had a rest. Nothing is asked without a query. */
export function useAnswer<Answer, Row = never>(
  route: string,
  query: Query | undefined,
  version: string,
  leastRestMs = 0,
): Answered<Answer, Row> {
  const key = JSON.stringify(query);
  const [state, setState] = useState<Omit<Answered<Answer, Row>, "isStale"> & { key?: string }>({
    rows: [],
  });
  const latest = useRef({ version, wake: (): void => {} });
  useEffect(() => {
    latest.current.version = version;
    latest.current.wake();
  }, [version]);
  useEffect(() => {
    if (!query) return;
    const stop = new AbortController();
    const update = (change: Partial<typeof state>): void =>
      stop.signal.aborted ? undefined : setState((old) => ({ ...old, ...change }));
    const pause = (ms: number): Promise<void> => new Promise((done) => setTimeout(done, ms));
    const askOnce = async (): Promise<Problem | undefined> => {
      const rows: Row[] = [];
      try {
        const answer = await ask<Answer, Row>(route, query, stop.signal, {
          onRows: (more) => rows.push(...more),
          onProgress: (progress) => update({ progress }),
        });
        update({ answer, rows, key, progress: undefined, problem: undefined });
      } catch (thrown) {
        update({ problem: Problem.from(thrown), progress: undefined });
        return Problem.from(thrown);
      }
    };
    const keepAsking = async (): Promise<void> => {
      update({ progress: undefined, problem: undefined });
      while (!stop.signal.aborted) {
        const [asked, startMs] = [latest.current.version, performance.now()];
        const mayPass = (await askOnce())?.isPassing;
        const restMs = Math.max(REST_FACTOR * (performance.now() - startMs), leastRestMs);
        await pause(mayPass ? RETRY_MS : restMs);
        while (!mayPass && !stop.signal.aborted && asked === latest.current.version)
          await new Promise<void>((wake) => (latest.current.wake = wake));
      }
    };
    void keepAsking();
    return () => stop.abort();
  }, [route, key]);
  return { ...state, isStale: state.key !== key };
}

/** What view_write_columns gives. The offsets are nanoseconds from `from`. */
export interface Columns {
  from: string;
  until: string;
  column_ns: number;
  gaps: [from: number, until: number][];
}
