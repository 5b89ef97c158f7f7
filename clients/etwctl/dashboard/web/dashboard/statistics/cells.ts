/** The cells and groups of a query's results, as text and as numbers. */
import type { Exact } from "../../shared/exact";
import { bytes, compact, count, duration, NONE, percent } from "../../shared/format";
import { clockText, instant, timeText, type Range } from "../time";
import type { Bucket, Cell, ResultColumn, ResultRow, ResultTable } from "./results";

type Unit = ResultColumn["unit"];

/** With `isShort`, as for an axis. */
export function amountText(amount: Exact, unit: Unit, isShort = false): string {
  const number = Number(amount);
  if (unit === "time" || Number.isNaN(number)) return String(amount);
  if (unit === "nanoseconds") return duration(amount);
  if (unit === "bytes") return bytes(amount);
  if (unit === "percent") return isShort ? `${compact(amount)}%` : percent(number / 100);
  if (isShort) return compact(amount);
  if (typeof amount === "string" || Number.isInteger(amount)) return count(amount);
  return Math.abs(amount) < 1000
    ? String(Number(amount.toPrecision(4)))
    : count(Math.round(amount));
}

export function valueText(cell: Cell | undefined, { unit }: ResultColumn): string {
  return typeof cell === "number" || typeof cell === "string" ? amountText(cell, unit) : NONE;
}

/** For a histogram, how many values it has. Undefined: it has no number. */
export function amountOf(cell: Cell | undefined): number | undefined {
  if (Array.isArray(cell)) return cell.reduce((sum, bucket) => sum + Number(bucket.count), 0);
  return cell == null || !Number.isFinite(Number(cell)) ? undefined : Number(cell);
}

/** It is exact, since it tells groups apart. */
export function keyText(cell: Cell | undefined): string {
  return cell == null || Array.isArray(cell) ? "(none)" : cell === "" ? '""' : String(cell);
}

export const isGroup = (row: ResultRow, { columns }: ResultTable): boolean =>
  !row.other && Object.keys(row.by).length === columns.by.length;

export function groupText(row: ResultRow, table: ResultTable): string {
  if (!isGroup(row, table)) return row.other ? "Other groups" : "Groups not known";
  return table.columns.by.map(({ name }) => keyText(row.by[name])).join(", ") || "All";
}

export function bucketText({ above, at_most }: Bucket, unit: Unit): string {
  if (above === null) return `up to ${amountText(at_most ?? 0, unit)}`;
  if (at_most === null) return `over ${amountText(above, unit)}`;
  return `${amountText(above, unit)} to ${amountText(at_most, unit)}`;
}

/** The buckets that any row has in that column, in order, with the counts of all rows. */
export function allBuckets({ rows }: ResultTable, { name }: ResultColumn): Bucket[] {
  const sums = new Map<Exact | null, Bucket>();
  for (const cell of rows.map((row) => row.values[name]))
    for (const bucket of Array.isArray(cell) ? cell : []) {
      const before = Number(sums.get(bucket.at_most)?.count ?? 0);
      sums.set(bucket.at_most, { ...bucket, count: before + Number(bucket.count) });
    }
  const bound = ({ at_most }: Bucket): number => Number(at_most ?? Infinity);
  return [...sums.values()].sort((a, b) => bound(a) - bound(b));
}

export function windowOf({ from = "", until = "" }: ResultTable): Range {
  return { from: instant(from), until: instant(until) };
}

export function windowText(table: ResultTable): string {
  const { from, until } = windowOf(table);
  const digits = Math.max(
    ...[from, until].map((time) => /\.(\d*?)0*Z/.exec(timeText(time))?.[1]?.length ?? 0),
  );
  return `${clockText(from, digits)} to ${clockText(until, digits)}`;
}
