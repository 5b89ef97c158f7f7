/** The busiest processes or threads of the range. */
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { count, duration, filesText, percent, plural } from "../../shared/format";
import { Card, Empty } from "../../shared/parts";
import { useKeptFocus } from "../../shared/press";
import { ShowMore } from "../../shared/table";
import { link, NO_PROCESS, type Selection } from "../selection";
import {
  hasSeveralFiles,
  periodsOf,
  selecting,
  threadName,
  type Cpu,
  type Palette,
  type Process,
  type Thread,
  type Usage,
} from "./data";

const FIRST_ROWS = 20; // hundreds take too long to lay out at each step of a zoom

interface Props {
  of: "processes" | "threads";
  cpu: Cpu;
  palette: Palette;
  selection: Selection;
}

type Row = (Process | Thread) & Usage;

const amountOf = ({ unit }: Cpu, row: Row): number =>
  unit === "samples" ? row.samples : row.cpu_ns || (row.estimated_ns ?? 0);

function amountText({ cpu_ns, estimated_ns, samples }: Row): string {
  if (cpu_ns) return duration(cpu_ns);
  return estimated_ns ? `≈ ${duration(estimated_ns)}` : plural(samples, "sample");
}

const percentText = (value?: number): string => percent((value ?? NaN) / 100);

/** The name gives way to the id, which tells rows apart. */
function Name({ row }: { row: Row }): JSX.Element {
  const isThread = "owner" in row;
  const [name, id] = isThread ? [row.thread, row.tid] : [row.process, row.pid];
  const title = isThread ? `${threadName(row)} ${row.process}` : `${row.process} ${id ?? ""}`;
  return (
    <span title={`${title}${row.file ? `, in ${filesText(row)}` : ""}`}>
      {name && (
        <bdi class="name" style={{ maxWidth: `calc(100% - ${`${id ?? ""}`.length + 1}ch)` }}>
          {name}
        </bdi>
      )}{" "}
      <span class={isThread ? "id" : "id muted"}>{id ?? (name ? "" : "(unknown)")}</span>{" "}
      {isThread && <bdi class="muted">{row.process}</bdi>}
    </span>
  );
}

/** With several files or runs, says which a row is of. */
function originOf(cpu: Cpu): (row: Row) => string {
  const namesFiles = hasSeveralFiles(cpu);
  const givesPeriods = !cpu.recent_ns && periodsOf(cpu).length > 1;
  return (row) =>
    [
      givesPeriods && row.period_ns && `of ${duration(row.period_ns)}`,
      namesFiles && row.file && `in ${filesText(row)}`,
    ]
      .filter(Boolean)
      .join(" ");
}

function Line({
  row,
  most,
  origin,
  cpu,
  palette,
  selection,
}: Props & { row: Row; most: number; origin: string }): JSX.Element {
  const change = selecting(row);
  const isThread = "owner" in row;
  const isSelected =
    !!change &&
    (isThread
      ? change.tid === selection.tid && change.pid === selection.pid
      : change.pid === selection.pid &&
        (!selection.process || change.process === selection.process));
  const undo = isThread ? { tid: undefined } : NO_PROCESS;
  const bar = (
    <span
      style={{
        width: `${(100 * amountOf(cpu, row)) / most}%`,
        background: `var(${palette.colour(row)})`,
      }}
    />
  );
  return (
    <tr class={isSelected ? "selected" : ""}>
      <th scope="row">
        <div>
          {change ? (
            <a href={link(isSelected ? undo : change)} aria-current={isSelected}>
              <Name row={row} />
            </a>
          ) : (
            <Name row={row} />
          )}
          {row.end && (
            <span class="badge muted" title={`It ended at ${row.end}`}>
              ended
            </span>
          )}
        </div>
        {origin && (
          <bdi class="origin muted" title={origin}>
            {origin}
          </bdi>
        )}
      </th>
      <td class="track">
        {change ? (
          <a
            href={link({ ...change, screen: "events", at: undefined })}
            title="Show its events"
            aria-label={`Events of ${isThread ? `thread ${threadName(row)}` : row.process}`}
          >
            {bar}
          </a>
        ) : (
          <div>{bar}</div>
        )}
      </td>
      <td class="number amount">{amountText(row)}</td>
      <td class="number share-of-one">
        {percentText(cpu.recent_ns ? row.recent_percent : row.cpu_percent)}
      </td>
    </tr>
  );
}

export function Rankings(props: Props): JSX.Element {
  const { of, cpu } = props;
  const { rows, left_out } = cpu[of];
  const [limit, setLimit] = useState(FIRST_ROWS);
  useKeptFocus();
  const title = `Busiest ${of}`;
  const origin = originOf(cpu);
  const most = Math.max(...rows.map((row) => amountOf(cpu, row)), 1);
  return (
    <Card
      title={title}
      class={`ranking ${of}`}
      note={left_out > 0 && `${count(rows.length)} of ${count(rows.length + left_out)}`}
    >
      {rows.length ? (
        <div class="table" tabIndex={0}>
          <table aria-label={title}>
            <thead>
              <tr>
                <th scope="col">{of === "threads" ? "Thread" : "Process"}</th>
                <th scope="col" aria-label="Share, as a link to its events" />
                <th scope="col" class="number">
                  Time
                </th>
                <th
                  scope="col"
                  class="number"
                  title={cpu.recent_ns ? `In the last ${duration(cpu.recent_ns)}` : undefined}
                >
                  {cpu.recent_ns ? "Now" : "CPU"}
                </th>
              </tr>
            </thead>
            <tbody>
              {rows.slice(0, limit).map((row: Row) => (
                <Line
                  key={"owner" in row ? row.owner : row.process_id}
                  {...props}
                  row={row}
                  most={most}
                  origin={origin(row)}
                />
              ))}
            </tbody>
          </table>
          <ShowMore total={rows.length} limit={limit} setLimit={setLimit} />
        </div>
      ) : (
        <Empty title="None is known to have run here" />
      )}
    </Card>
  );
}
