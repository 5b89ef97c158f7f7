/** What `etwctl report --format json` prints. */
import type { Exact } from "../shared/exact";
import type { MissingFacts } from "../shared/missing";
import type { TimeWindow } from "../shared/window";

export interface Section<Row> {
  rows: Row[];
  left_out: number;
}

export interface Owner {
  pid?: number;
  process: string;
  /** The trace file that it is from. */
  file?: string;
  in_more_files?: boolean;
}

export interface TraceFile {
  name: string;
  bytes: Exact;
  session: string;
  machine: string;
  start?: string;
}

export interface Usage extends Owner {
  cpu_ns: Exact;
  samples: number;
  /** From the samples, where switches cannot be used. */
  estimated_ns?: Exact;
  /** 100 is one processor. */
  cpu_percent?: number;
  /** What that is a share of. */
  period_ns?: Exact;
}

export interface Cpu extends Section<Usage> {
  source: "switches" | "samples" | null;
  samples: number;
  switches: number;
  unmatched_switches: number;
  switches_are_reliable: boolean;
  period_ns: Exact;
  traces: number;
  processors: number;
  busy_percent?: number;
}

export interface Flame {
  samples: number;
  /** A parent comes before its children. */
  frames: ({ name: string; parent?: number; samples: number } & Omit<Code, "function">)[];
  left_out: number;
  shortened: number;
}

export interface Operation extends Owner {
  time: string;
  operation: string;
  duration_ns: Exact;
  bytes: Exact;
  offset: Exact;
  path: string;
}

export interface Io extends Section<Operation> {
  operations: number;
  timed: number;
  bytes: Exact;
}

export interface Connection extends Owner {
  protocol: string;
  local: string;
  remote: string;
  sent_bytes: Exact;
  received_bytes: Exact;
  retransmits: number;
}

export interface Process extends Owner {
  parent?: number;
  start?: string;
  end?: string;
  exit_status?: number;
  command_line?: string;
}

export interface EventCount {
  provider: string;
  event: string;
  opcode_name?: string;
  events: number;
  decoded: number;
}

/** A function; or, without `function`, the frames of a module that have no name. */
export interface Code {
  function?: string;
  module?: string;
  source?: "symbols" | "exports" | "trace";
}

export interface Samples {
  own_samples: number;
  total_samples: number;
}

export interface Stacked {
  /** The innermost first. */
  stack?: Code[];
  stack_is_cut?: boolean;
}

export interface Thread extends Owner {
  tid: number;
  thread?: string;
}

export interface WaitTimes {
  waits: number;
  blocked_ns: Exact;
  ready_ns: Exact;
  longest_ns: Exact;
  longest_time: string;
}

export interface WaitCause extends WaitTimes, Stacked {
  reason: string;
  kind: "ready" | "contention" | "other" | "sleep" | "idle";
  woken_by?: "thread" | "dpc" | "nobody";
  waker?: Thread & Stacked;
}

export interface WaitingThread extends Thread, WaitTimes {
  cpu_ns: Exact;
  unknown_waits: number;
  causes: Section<WaitCause>;
}

export interface Waits extends Section<WaitingThread> {
  wakes: number;
  unknown_waits: number;
  unsplit_waits: number;
  unplaced_waits: number;
  lacks_processors: boolean;
}

/** A pause, or a method's compilation. */
export interface Interval {
  time: string;
  duration_ns: Exact;
  method?: string;
  generation?: number;
  reason?: string;
  is_background?: boolean;
}

export interface Intervals extends Section<Interval> {
  count: number;
  total_ns: Exact;
  unknown: number;
}

/** Allocations have `bytes`, and exceptions `count`. */
export interface Amount {
  bytes?: Exact;
  count?: number;
}

export interface TypeRow extends Amount {
  type: string;
  message?: string;
  stacks: Section<Amount & Stacked>;
}

export interface DotnetProcess extends Owner {
  collections: { count: number; background: number; by_generation: number[] };
  pauses: Intervals;
  jit: Intervals;
  allocations: Section<TypeRow> & Amount;
  exceptions: Section<TypeRow> & Amount;
}

export interface Driver {
  module?: string;
  kind: "dpc" | "interrupt";
  count: number;
  total_ns?: Exact;
  longest_ns?: Exact;
  longest_time?: string;
  longest_routine?: Code;
}

interface Span {
  from?: string;
  until?: string;
  span_ns: Exact;
  events: number;
  decoded: number;
}

/** One boot of one machine. It has the sections too, if the report is of several. */
export interface Machine extends Span {
  machine: string;
  host?: string;
  processors?: number;
  traces: string[];
  has_more_traces: boolean;
}

/** It has the sections too, if it is of one machine. */
export interface WholeReport {
  missing: MissingFacts;
  files: Section<TraceFile>;
  window?: TimeWindow;
  only_processes?: string[];
  machines: Machine[];
  has_more_machines: boolean;
}

/** What the flame graph and the list of functions need, which the dashboard has too. */
export type Profile = Pick<Report, "flame" | "functions" | "missing_symbols">;

/** What the page shows of one machine. */
export interface Report extends Span {
  machine: Machine;
  cpu: Cpu;
  flame: { modules: Flame; addresses: Flame; functions: Flame };
  functions: Section<Code & Samples> & {
    samples: number;
    frames: number;
    named_frames: number;
    overflowed: boolean;
  };
  missing_symbols: Section<Samples & { module?: string; reason: string }>;
  waits: Waits;
  dotnet: Section<DotnetProcess> & { overflowed: boolean };
  drivers: Section<Driver>;
  disk_io: Io;
  file_io: Io;
  connections: Section<Connection> & {
    sent_bytes: Exact;
    received_bytes: Exact;
    unplaced_events: number;
  };
  processes: Section<Process> & { overflowed: boolean };
  counts: Section<EventCount>;
}
