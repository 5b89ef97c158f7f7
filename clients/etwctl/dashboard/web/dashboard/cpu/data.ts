/** What view_cpu gives. */
import { duration } from "../../shared/format";
import { SERIES_COLOURS, seriesColour } from "../../shared/theme";
import type { Columns } from "../answers";
import type { Change } from "../selection";

export interface Process {
  process_id: number;
  pid?: number;
  process: string;
  file?: string;
  in_more_files?: boolean;
  /** Otherwise `process` is such as "(unknown)". */
  is_named?: boolean;
}

export interface Thread extends Process {
  owner: number;
  tid?: number;
  thread?: string;
}

export interface Usage {
  cpu_ns: number;
  samples: number;
  /** From the samples, where switches cannot be used. */
  estimated_ns?: number;
  /** 100 is one processor. Each is absent if it is not known. */
  cpu_percent?: number;
  recent_percent?: number;
  /** What `cpu_percent` is a share of. */
  period_ns?: number;
  /** When the process ended. */
  end?: string;
}

/** `owner` and `longest` are of its longest slice. Times are offsets. */
export type Bar = [
  from: number,
  until: number,
  busyNs: number,
  selectedNs: number,
  unknownNs: number,
  slices: number,
  owner: number,
  longest: number,
];

export interface Timeline {
  tracks: { cpu: number; bars: Bar[] }[];
  threads: Thread[];
}

export interface Ranking<Row> {
  rows: (Row & Usage)[];
  left_out: number;
}

export interface Cpu extends Columns {
  /** Of the chart. It has samples only if their time is not known. */
  unit: "ns" | "samples";
  has_estimates: boolean;
  /** Many switches are missing, and the time around them is not counted. */
  is_lower_limit: boolean;
  recent_ns?: number;
  processes: Ranking<Process>;
  threads: Ranking<Thread>;
  charted: Process[];
  chart: { processes: number[][]; others: number[]; unknown: number[] };
  timeline?: Timeline;
}

export const OTHERS = "--series-other";

export const threadName = ({ thread, tid }: Thread): string =>
  [thread, tid].filter(Boolean).join(" ") || "(unknown)";

/** The periods that the rows' shares are of, as they are shown. Each file, and each run of a
 * session, has its own. */
export const periodsOf = ({ processes }: Cpu): string[] => [
  ...new Set(processes.rows.flatMap(({ period_ns }) => (period_ns ? [duration(period_ns)] : []))),
];

export const hasSeveralFiles = ({ processes }: Cpu): boolean =>
  new Set(processes.rows.map(({ file }) => file)).size > 1;

/** Undefined for the time that has no process. */
export function selecting(row: Process | Thread): Change | undefined {
  const tid = "tid" in row ? row.tid : undefined;
  if (row.pid === undefined && tid === undefined) return undefined;
  return { pid: row.pid, process: row.is_named ? row.process : undefined, tid };
}

/** Gives colours to the processes that are charted. Each keeps its own for as long as another can
 * be given a different one, so that zooming does not recolour them. */
export class Palette {
  /** The colour that was used last comes last. */
  private owners = new Map<string, number | undefined>(
    Array.from({ length: SERIES_COLOURS }, (_, i) => [seriesColour(i), undefined]),
  );
  private charted = new Map<number, string>();

  update(charted: Process[]): void {
    const ids = charted.map(({ process_id }) => process_id);
    const kept = [...this.owners].filter(([, id]) => ids.includes(id ?? -1));
    const free = [...this.owners.keys()].filter((colour) => !kept.some(([own]) => own === colour));
    this.charted = new Map(
      ids.map((id) => [id, kept.find(([, own]) => own === id)?.[0] ?? free.shift() ?? OTHERS]),
    );
    for (const [id, colour] of this.charted) {
      this.owners.delete(colour);
      this.owners.set(colour, id);
    }
  }

  colour({ process_id }: Process): string {
    return this.charted.get(process_id) ?? OTHERS;
  }
}
