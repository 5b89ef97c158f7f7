/** The charts of one table of a query's results. */
import type { JSX } from "preact";
import { BarList } from "../../shared/bars";
import { count } from "../../shared/format";
import { allBuckets, amountOf, bucketText, groupText, isGroup, valueText } from "./cells";
import type { ResultColumn, ResultRow, ResultTable } from "./results";

const BARS = 8;

interface Props {
  table: ResultTable;
  column: ResultColumn;
}

/** The largest of the table's rows. */
export function GroupsChart({ table, column }: Props): JSX.Element {
  const amount = (row: ResultRow): number => amountOf(row.values[column.name]) ?? -Number.MAX_VALUE;
  const rows = [...table.rows].sort((a, b) => amount(b) - amount(a)).slice(0, BARS);
  const bars = rows.map((row) => ({
    label: groupText(row, table),
    value: Math.max(amount(row), 0),
    text: valueText(row.values[column.name], column),
    colour: isGroup(row, table) ? undefined : "--series-other",
  }));
  return <BarList label={`${column.name} by group`} bars={bars} />;
}

/** Of all the table's rows together. */
export function HistogramChart({ table, column }: Props): JSX.Element {
  const bars = allBuckets(table, column).map((bucket) => ({
    label: bucketText(bucket, column.unit),
    value: Number(bucket.count),
    text: count(bucket.count),
  }));
  return <BarList label={column.name} bars={bars} />;
}
