/** Instants and ranges. An instant is nanoseconds since 1970 in UTC, which only a bigint holds. */
import { duration } from "../shared/format";

/** It includes its start, and not its end. */
export interface Range {
  from: bigint;
  until: bigint;
}

const SECOND = 1_000_000_000n;
const UTC_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d?):(\d\d)(?::(\d\d)(?:\.(\d{1,9}))?)?)?Z?$/;

/** "2026-03-01T09:30:00.5Z", or as much of it as a date. */
export function parseTime(text: string): bigint | undefined {
  const [, date, hour = "0", minute = "00", second = "00", part = ""] = UTC_TIME.exec(text) ?? [];
  const ms = Date.parse(`${date}T${hour.padStart(2, "0")}:${minute}:${second}Z`);
  /* Date.parse takes February 31 for a day in March. */
  const isReal = date && !isNaN(ms) && new Date(`${date}T00:00Z`).toISOString().startsWith(date);
  return !isReal ? undefined : BigInt(ms) * 1_000_000n + BigInt(part.padEnd(9, "0"));
}

/** For a time that the server wrote. */
export const instant = (text: string): bigint => parseTime(text) ?? 0n;

/** 2026-03-01T09:30:00.500000000Z */
export function timeText(time: bigint): string {
  const part = ((time % SECOND) + SECOND) % SECOND;
  const whole = new Date(Number((time - part) / 1_000_000n)).toISOString();
  return `${whole.slice(0, 19)}.${String(part).padStart(9, "0")}Z`;
}

/** 09:30:00.500, with that many digits after the seconds. */
export function clockText(time: bigint, digits: number): string {
  return timeText(time).slice(11, digits ? 20 + digits : 19);
}

/** The digits after the seconds that tell apart times `stepNs` from each other. */
export function digitsFor(stepNs: number): number {
  return Math.max(Math.min(9 - Math.floor(Math.log10(Math.max(stepNs, 1))), 9), 0);
}

export const lengthOf = ({ from, until }: Range): number => Number(until - from);

export const plus = (time: bigint, ns: number): bigint => time + BigInt(Math.round(ns));

/** 09:30:00.500 + 20 ms */
export function rangeText(range: Range): string {
  const length = lengthOf(range);
  return `${clockText(range.from, digitsFor(length / 100))} + ${duration(length)}`;
}
