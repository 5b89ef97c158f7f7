import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { compareExact, type Exact } from "./exact";
import { count } from "./format";
import { useHeldWhilePressed, useKeptFocus } from "./press";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ComponentChildren;
  /** "number" is right-aligned. "wide" takes the spare width, and is truncated if necessary. */
  kind?: "number" | "wide";
  /** Makes it sortable: by value in a "number" column, and otherwise as text. */
  sort?: (row: Row) => Exact;
}

/** A sortable column of numbers. */
export function numberColumn<Row>(
  title: string,
  value: (row: Row) => Exact | undefined,
  format: (value: Exact) => string = count,
): Column<Row> {
  const cell = (row: Row): string => {
    const number = value(row);
    return number === undefined ? count(number) : format(number);
  };
  return { title, cell, kind: "number", sort: (row) => value(row) ?? -1 };
}

/** A sortable column of text. */
export function textColumn<Row>(
  title: string,
  text: (row: Row) => string,
  kind?: "wide",
): Column<Row> {
  return { title, cell: text, sort: text, kind };
}

interface Props<Row> {
  label: string;
  columns: Column<Row>[];
  rows: Row[];
  /** For rows that change while they are shown, so that the focus stays on the same row. */
  keyOf?: (row: Row) => string | number;
  /** How many rows show before "Show more". */
  limit?: number;
}

interface Order {
  title: string;
  sign: 1 | -1;
}

function sorted<Row>({ rows, columns }: Props<Row>, order?: Order): Row[] {
  const { sort, kind } = columns.find((column) => column.title === order?.title) ?? {};
  if (!order || !sort) return rows;
  const compare =
    kind === "number" ? compareExact : (a: Exact, b: Exact) => String(a).localeCompare(String(b));
  return [...rows].sort((a, b) => order.sign * compare(sort(a), sort(b)));
}

function Cell<Row>({ column, row }: { column: Column<Row>; row: Row }): JSX.Element {
  const content = column.cell(row);
  const title = column.kind === "wide" && typeof content === "string" ? content : undefined;
  return (
    <td class={column.kind} title={title}>
      {content}
    </td>
  );
}

export function Table<Row>(latest: Props<Row>): JSX.Element {
  const [props, hold] = useHeldWhilePressed(latest);
  useKeptFocus();
  const { label, columns, rows, keyOf } = props;
  const [order, setOrder] = useState<Order>();
  const [limit, setLimit] = useState(props.limit ?? 100);
  const heading = ({ title, kind, sort }: Column<Row>): JSX.Element => {
    const sign = order?.title === title ? order.sign : undefined;
    const next = (sign ? sign === 1 : kind === "number") ? -1 : 1;
    return (
      <th
        key={title}
        scope="col"
        class={kind}
        aria-sort={sign && (sign === 1 ? "ascending" : "descending")}
      >
        {sort ? <button onClick={() => setOrder({ title, sign: next })}>{title}</button> : title}
      </th>
    );
  };
  return (
    <div class="table">
      <table aria-label={label}>
        <thead>
          <tr>{columns.map(heading)}</tr>
        </thead>
        <tbody onPointerDown={hold}>
          {sorted(props, order)
            .slice(0, limit)
            .map((row) => (
              <tr key={keyOf?.(row)}>
                {columns.map((column) => (
                  <Cell key={column.title} column={column} row={row} />
                ))}
              </tr>
            ))}
        </tbody>
      </table>
      <ShowMore total={rows.length} limit={limit} setLimit={setLimit} />
    </div>
  );
}

interface ShowMoreProps {
  total: number;
  limit: number;
  setLimit: (limit: number) => void;
}

/** The button under a table that shows only its first `limit` rows. */
export function ShowMore({ total, limit, setLimit }: ShowMoreProps) {
  return total > limit ? (
    <button class="quiet more" onClick={() => setLimit(limit * 5)}>
      Show more ({count(total - limit)} left)
    </button>
  ) : null;
}
