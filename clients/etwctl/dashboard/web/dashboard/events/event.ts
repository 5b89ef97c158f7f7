/** The rows of the list: events and gaps, as docs/output.md describes their JSON. */
import type { Exact } from "../../shared/exact";
import { payloadTexts } from "./payload";

const SUMMARY_CHARACTERS = 300;

export type Value = Exact | boolean | null | Value[] | { [name: string]: Value };

export interface TraceEvent {
  time: string;
  provider: string;
  event: string;
  id: number;
  opcode: number;
  cpu: number;
  pid?: number | null;
  tid?: number | null;
  process?: string;
  path?: string;
  module?: string;
  message?: string;
  duration_ns?: Exact;
  raw?: string;
  surplus?: string;
  fields: Record<string, Value>;
  labels?: Record<string, Value>;
  stack?: string[];
  frames?: { module?: string; function?: string; file?: string; line?: number }[];
}

export interface Gap {
  stage: "source" | "daemon" | "subscriber";
  events: Exact | null;
  from: string;
  until: string;
}

interface Numbered {
  /** Negative for a row that the server no longer has. */
  row: number;
  file?: string;
}

export type EventRow = Numbered & { record: TraceEvent };
export type GapRow = Numbered & { record: { gap: Gap }; cause?: string };
export type Row = EventRow | GapRow;

export const isGap = (row: Row): row is GapRow => "gap" in row.record;

/** A TraceLogging activity starts and stops under one name, so its opcode follows. */
export function eventTitle({ provider, event, id, opcode }: TraceEvent): string {
  const phase = ["", "start", "stop"][opcode];
  const isSaid =
    !phase ||
    provider === "Kernel" ||
    (id && event.includes("/")) ||
    event.toLowerCase().endsWith(phase);
  return isSaid ? event : `${event} [${phase}]`;
}

export function valueText(value: Value): string {
  if (value === null) return "hidden";
  if (Array.isArray(value)) return `[${value.map(valueText).join(", ")}]`;
  return typeof value === "object" ? `{${membersText(value, ", ")}}` : String(value);
}

function membersText(members: Record<string, Value>, separator: string): string {
  return Object.entries(members)
    .map(([name, value]) => `${name}=${valueText(value)}`)
    .join(separator);
}

function payloadSummary(raw: string): string {
  const texts = payloadTexts(raw.slice(0, 16 * SUMMARY_CHARACTERS)).map((text) => `“${text}”`);
  return `not decoded: ${texts.join(" ") || raw}`;
}

/** One line. A number that has a name is shown by that. */
export function summary({ message, path, fields, labels, raw }: TraceEvent): string {
  const named = Object.entries(labels ?? {}).filter(([, label]) => typeof label === "string");
  const members = membersText({ ...fields, ...Object.fromEntries(named) }, "  ");
  const text = message ?? [path, members, raw && payloadSummary(raw)].filter(Boolean).join("  ");
  return text.slice(0, SUMMARY_CHARACTERS);
}
