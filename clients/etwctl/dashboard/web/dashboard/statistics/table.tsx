/** One table of a query's results. */
import type { JSX } from "preact";
import { count } from "../../shared/format";
import { Table, type Column } from "../../shared/table";
import { link, type Change } from "../selection";
import { allBuckets, amountOf, bucketText, groupText, isGroup, keyText, valueText } from "./cells";
import type { Bucket, ResultColumn, ResultRow, ResultTable } from "./results";

const MARKS = [
  ["other", "muted", "The groups that did not fit in the query's memory, together"],
  ["incomplete", "warn", "Events are missing from this time, so the values may be too low"],
  ["partial", "muted", "The events begin or end within this window"],
  ["approximate", "muted", "An estimate, from CPU samples or of a large distinct count"],
] as const;

function Marks(row: ResultRow): JSX.Element {
  return (
    <>
      {MARKS.filter(([mark]) => row[mark]).map(([mark, tone, meaning]) => (
        <span class={`badge ${tone}`} title={meaning}>
          {mark}
        </span>
      ))}
    </>
  );
}

/** Every row of a table has the same buckets, so that their shapes compare. */
function histogramColumn(column: ResultColumn, table: ResultTable): Column<ResultRow> {
  const all = allBuckets(table, column);
  const cell = ({ values }: ResultRow): JSX.Element => {
    const value = values[column.name];
    const own = Array.isArray(value) ? value : [];
    const most = Math.max(...own.map((bucket) => Number(bucket.count)));
    const text = (bucket: Bucket): string =>
      `${bucketText(bucket, column.unit)}: ${count(bucket.count)}`;
    const bars = all.map(({ at_most }) => {
      const bucket = own.find((one) => one.at_most === at_most);
      const height = bucket && `max(2px, ${(100 * Number(bucket.count)) / most}%)`;
      return <span title={bucket && text(bucket)} style={{ height }} />;
    });
    return (
      <span class="histogram" role="img" aria-label={own.map(text).join("; ")}>
        {bars}
      </span>
    );
  };
  return { title: column.name, cell };
}

function valueColumn(column: ResultColumn, table: ResultTable): Column<ResultRow> {
  if (column.function === "histogram") return histogramColumn(column, table);
  const text = (row: ResultRow): string => valueText(row.values[column.name], column);
  if (column.unit === "time") return { title: column.name, cell: text, sort: text };
  const sort = (row: ResultRow): number => amountOf(row.values[column.name]) ?? -Number.MAX_VALUE;
  return { title: column.name, kind: "number", cell: text, sort };
}

function groupColumn({ name }: ResultColumn, index: number, table: ResultTable): Column<ResultRow> {
  const text = (row: ResultRow): string =>
    isGroup(row, table) ? keyText(row.by[name]) : index ? "" : groupText(row, table);
  const cell = (row: ResultRow): JSX.Element => (
    <bdi class={`group ${row.by[name] == null ? "muted" : ""}`} title={text(row)}>
      {text(row)}
    </bdi>
  );
  const isNumber = table.rows.every((row) => typeof (row.by[name] ?? 0) === "number");
  return isNumber
    ? { title: name, cell, kind: "number", sort: (row) => amountOf(row.by[name]) ?? -1 }
    : { title: name, cell, sort: text };
}

interface Props {
  table: ResultTable;
  /** Where a row leads, if anywhere. */
  eventsOf: (row: ResultRow) => Change | undefined;
  /** What it leads to. */
  linkText: string;
}

export function ResultsTable({ table, eventsOf, linkText }: Props): JSX.Element {
  /* Groups tell letter case apart, and a filter does not. */
  const folded = (row: ResultRow): string => JSON.stringify(row.by).toLowerCase();
  const spellings = new Map<string, number>();
  for (const key of table.rows.map(folded)) spellings.set(key, (spellings.get(key) ?? 0) + 1);
  const events = (row: ResultRow): JSX.Element | undefined => {
    const change = eventsOf(row);
    const inAnyCase = spellings.get(folded(row))! > 1 ? ", in any letter case" : "";
    return (
      change && (
        <a href={link(change)} aria-label={`${linkText} of ${groupText(row, table)}${inAnyCase}`}>
          {linkText}
          {inAnyCase}
        </a>
      )
    );
  };
  const hasMarks = table.rows.some((row) => MARKS.some(([mark]) => row[mark]));
  const columns: Column<ResultRow>[] = [
    ...table.columns.by.map((column, index) => groupColumn(column, index, table)),
    ...table.columns.values.map((column) => valueColumn(column, table)),
    ...(hasMarks ? [{ title: "Notes", cell: Marks }] : []),
    ...(table.rows.some(eventsOf) ? [{ title: "Go to", cell: events }] : []),
  ];
  const keyOf = ({ by, other }: ResultRow): string => JSON.stringify([by, other]);
  return <Table label="Results" rows={table.rows} keyOf={keyOf} columns={columns} limit={25} />;
}
