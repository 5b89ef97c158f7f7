/** One of a query's values in each window: as stacked columns if it adds up, and otherwise as lines.
 */
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { cssColour, seriesColour } from "../../shared/theme";
import { Swatch } from "../cpu/chart";
import { AXIS_PX, drawAxis, hatching, roundStep, type Pen, type Scale } from "../plot/scale";
import { TimeCanvas, type Point } from "../plot/time_canvas";
import type { Source } from "../source";
import { lengthOf, plus, type Range } from "../time";
import { amountOf, amountText, groupText, isGroup, windowOf, windowText } from "./cells";
import type { ResultColumn, ResultRow, ResultTable } from "./results";

const GROUPS_CHARTED = 8;
const LEAST_LIVE_WINDOWS = 60;
const GUTTER_PX = 60;
const HEIGHT_PX = 200;
const BOTTOM_PX = HEIGHT_PX - 8;
const ADDING_FUNCTIONS = ["count", "sum", "cpu_percent"];

/** A window in which the group has no row, or no value, has none here. */
interface Series {
  label: string;
  colour: string;
  values: (number | undefined)[];
}

interface Props {
  tables: ResultTable[];
  /** The one that the table shows. */
  listed: ResultTable;
  column: ResultColumn;
  source: Source;
  /** Absent for a session's present. */
  range?: Range;
  choose: (table: ResultTable) => void;
}

const keyOf = (row: ResultRow): string => JSON.stringify(row.by);
const isIncomplete = ({ rows }: ResultTable): boolean => rows.some((row) => row.incomplete);

/** The largest groups, in an order that keeps their colours while they stay so. */
function largestGroups(
  tables: ResultTable[],
  column: ResultColumn,
  adds: boolean,
): Map<string, string> {
  const groups = new Map<string, { label: string; size: number }>();
  for (const table of tables)
    for (const row of table.rows.filter((one) => isGroup(one, table))) {
      const size = Math.abs(amountOf(row.values[column.name]) ?? 0);
      const before = groups.get(keyOf(row))?.size ?? 0;
      groups.set(keyOf(row), {
        label: table.columns.by.length ? groupText(row, table) : column.name,
        size: adds ? before + size : Math.max(before, size),
      });
    }
  const largest = [...groups].sort(([, a], [, b]) => b.size - a.size).slice(0, GROUPS_CHARTED);
  return new Map(
    largest.sort(([a], [b]) => a.localeCompare(b)).map(([key, { label }]) => [key, label]),
  );
}

function seriesOf(
  tables: ResultTable[],
  column: ResultColumn,
): { all: Series[]; stacks: boolean; lacksGroups: boolean } {
  const amount = (row?: ResultRow): number | undefined => amountOf(row?.values[column.name]);
  const stacks =
    ADDING_FUNCTIONS.includes(column.function ?? "") &&
    tables.every(({ rows }) => rows.every((row) => (amount(row) ?? 0) >= 0));
  const groups = largestGroups(tables, column, stacks);
  const byKey = tables.map(
    ({ rows }) => new Map(rows.filter((row) => !row.other).map((row) => [keyOf(row), row])),
  );
  const all = [...groups].map(([key, label], index) => ({
    label,
    colour: seriesColour(index),
    values: byKey.map((rows) => amount(rows.get(key))),
  }));
  const rest = tables.map(({ rows }) =>
    rows.filter((row) => (row.other || !groups.has(keyOf(row))) && amount(row) !== undefined),
  );
  const hasRest = rest.some((rows) => rows.length);
  if (stacks && hasRest)
    all.push({
      label: "Others",
      colour: "--series-other",
      values: rest.map((rows) =>
        rows.length ? rows.reduce((sum, row) => sum + amount(row)!, 0) : undefined,
      ),
    });
  return {
    all,
    stacks,
    lacksGroups: (hasRest && !stacks) || tables.some((table) => table.omitted_groups),
  };
}

/** The least and the most that the axis shows. */
function extremes(all: Series[], stacks: boolean): [number, number] {
  const sums = all[0]?.values.map((_, i) =>
    all.reduce((sum, { values }) => sum + (values[i] ?? 0), 0),
  );
  const amounts = stacks
    ? (sums ?? [])
    : all.flatMap(({ values }) => values.map((one) => one ?? 0));
  const [least, most] = [Math.min(0, ...amounts) * 1.08, Math.max(0, ...amounts) * 1.08];
  return [least, most > least ? most : 1];
}

function axisStep(height: number, { unit }: ResultColumn): number {
  return unit === "bytes" ? 2 ** Math.ceil(Math.log2(height / 5)) : roundStep(height / 5);
}

function presentOf(windows: Range[]): Range {
  const [first, last] = [windows[0]!, windows.at(-1)!];
  const least = plus(last.until, -LEAST_LIVE_WINDOWS * Math.min(...windows.map(lengthOf)));
  return { from: first.from < least ? first.from : least, until: last.until };
}

export function WindowsChart({
  tables,
  listed,
  column,
  source,
  choose,
  ...props
}: Props): JSX.Element {
  const { all, stacks, lacksGroups } = useMemo(
    () => seriesOf(tables, column),
    [tables, column.name],
  );
  const windows = useMemo(() => tables.map(windowOf), [tables]);
  const range = props.range ?? presentOf(windows);
  const [least, most] = extremes(all, stacks);
  const y = (amount: number): number =>
    BOTTOM_PX - ((BOTTOM_PX - AXIS_PX) * (amount - least)) / (most - least);
  const indexAt = (scale: Scale, x: number): number =>
    windows.findIndex(({ from, until }) => from <= scale.timeAt(x) && scale.timeAt(x) < until);

  const drawValueAxis = (pen: Pen, scale: Scale): void => {
    const step = axisStep(most - least, column);
    pen.textAlign = "right";
    for (let i = Math.ceil(least / step); i * step <= most; i++) {
      pen.fillStyle = cssColour("--line");
      pen.fillRect(scale.left, Math.round(y(i * step)), scale.right - scale.left, 1);
      pen.fillStyle = cssColour("--muted");
      pen.fillText(amountText(i * step, column.unit, true), scale.left - 8, y(i * step));
    }
    pen.textAlign = "left";
  };
  const draw = (pen: Pen, scale: Scale, pointed?: Point): void => {
    const x = (time: bigint): number => Math.round(scale.from(time)(0));
    const fill = (i: number, top: number, bottom: number): void => {
      const [left, right] = [x(windows[i]!.from), x(windows[i]!.until)];
      pen.fillRect(
        left,
        top,
        right - left > 5 ? right - left - 1 : Math.max(right - left, 1),
        bottom - top,
      );
    };
    drawAxis(pen, scale, BOTTOM_PX);
    drawValueAxis(pen, scale);
    const reached = windows.map(() => 0);
    for (const { colour, values } of all) {
      pen.fillStyle = pen.strokeStyle = cssColour(colour);
      pen.lineWidth = 1.5;
      pen.beginPath();
      values.forEach((amount, i) => {
        if (amount === undefined) return;
        if (stacks) return fill(i, y(reached[i]! + amount), y((reached[i]! += amount) - amount));
        const middle = (x(windows[i]!.from) + x(windows[i]!.until)) / 2;
        pen[values[i - 1] === undefined ? "moveTo" : "lineTo"](middle, y(amount));
        pen.fillRect(middle - 1.5, y(amount) - 1.5, 3, 3);
      });
      pen.stroke();
    }
    pen.fillStyle = hatching(pen, "--bad");
    pen.globalAlpha = 0.45;
    tables.forEach((table, i) => isIncomplete(table) && fill(i, AXIS_PX, BOTTOM_PX));
    pen.globalAlpha = 1;
    pen.fillStyle = cssColour("--text");
    fill(tables.indexOf(listed), BOTTOM_PX + 3, BOTTOM_PX + 6);
    pen.fillStyle = `${cssColour("--text")}30`;
    if (pointed && indexAt(scale, pointed.x) >= 0)
      fill(indexAt(scale, pointed.x), AXIS_PX, BOTTOM_PX);
  };
  const describe = (scale: Scale, { x }: Point): JSX.Element | undefined => {
    const i = indexAt(scale, x);
    const table = tables[i];
    return (
      table && (
        <>
          <strong>{windowText(table)}</strong>
          {isIncomplete(table) && <div class="bad">Events are missing here</div>}
          {all.map(
            ({ label, colour, values }) =>
              values[i] !== undefined && (
                <div class="line">
                  <Swatch colour={colour} /> <bdi>{label}</bdi>
                  <span>{amountText(values[i], column.unit)}</span>
                </div>
              ),
          )}
        </>
      )
    );
  };
  const pick = (scale: Scale, { x }: Point): void => {
    const table = tables[indexAt(scale, x)];
    if (table) choose(table);
  };
  return (
    <div class="padded">
      <TimeCanvas
        label={`${column.name} in each window. Enter lists the one in the middle`}
        {...{ source, range, draw, describe, pick }}
        height={HEIGHT_PX}
        gutter={GUTTER_PX}
      />
      <ul class="legend" aria-label="Legend">
        {all.map(({ label, colour }) => (
          <li title={label}>
            <Swatch colour={colour} />
            <bdi>{label}</bdi>
          </li>
        ))}
        {lacksGroups && <li>Smaller groups are left out</li>}
        {tables.some(isIncomplete) && <li class="bad">Hatched windows are incomplete</li>}
      </ul>
    </div>
  );
}
