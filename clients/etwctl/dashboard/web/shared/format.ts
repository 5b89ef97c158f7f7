/** Formats numbers for display. Only `count` keeps every digit. */
import type { Exact } from "./exact";

export const NONE = "–";

/** 1,234,567 */
export function count(value: Exact | null | undefined): string {
  return value == null ? NONE : String(value).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** 1 event, 2 events */
export function plural(value: Exact, one: string, many = `${one}s`): string {
  return `${count(value)} ${value === 1 ? one : many}`;
}

function scaled(value: number, step: number, units: string[]): string {
  let index = 0;
  for (; Math.abs(value) >= step - 0.5 && index < units.length - 1; index++) value /= step;
  const digits = Math.abs(value) >= 100 ? value.toFixed(0) : Number(value.toPrecision(3));
  return `${digits}${units[index]}`;
}

/** 1.23M */
export function compact(value: Exact): string {
  return scaled(Number(value), 1000, ["", "k", "M", "G"]);
}

/** 1.5 MiB */
export function bytes(value: Exact): string {
  return scaled(Number(value), 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);
}

/** 12.3 ms */
export function duration(ns: Exact): string {
  const seconds = Math.round(Number(ns) / 1e9);
  if (seconds >= 7200)
    return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
  if (seconds >= 120) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return scaled(Number(ns), 1000, [" ns", " µs", " ms", " s"]);
}

/** 2026-03-01 09:30:00.576, from a time as JSON has it */
export const dateAndTime = (time: string): string => time.slice(0, 23).replace("T", " ");

/** 12.3%, from 0.123 */
export function percent(share: number): string {
  if (!Number.isFinite(share)) return NONE;
  return share > 0 && share < 0.0005 ? "<0.1%" : `${(share * 100).toFixed(1)}%`;
}

/** The files that a process's row is of. */
export function filesText(row: { file?: string; in_more_files?: boolean }): string {
  return `${row.file ?? ""}${row.in_more_files ? " and more" : ""}`;
}
