/** The report's scope, its files and machines, and CPU by process. */
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { type Bar, BarList } from "../shared/bars";
import { bytes, count, dateAndTime, duration, NONE, percent, plural } from "../shared/format";
import { Card, Figures, Notice } from "../shared/parts";
import { type Column, numberColumn, ShowMore, Table, textColumn } from "../shared/table";
import { windowText } from "../shared/window";
import { Absent, Footnote, LeftOut, useLabels } from "./common";
import type { Cpu, Machine, Report, TraceFile, Usage, WholeReport } from "./data";

const FIRST_BARS = 10;

/** Says so if the report is of only a part of the trace. */
export function Scope({ window, only_processes }: WholeReport): JSX.Element {
  return (
    <>
      {window && <Notice>This report is of the time {windowText(window)}.</Notice>}
      {only_processes && (
        <Notice>
          This report shows only {only_processes.join(", ")}. Loss and CPU busy are the whole
          machine's.
        </Notice>
      )}
    </>
  );
}

const FILE_COLUMNS: Column<TraceFile>[] = [
  textColumn("File", (file) => file.name),
  textColumn("Machine", (file) => file.machine, "wide"),
  textColumn("Session", (file) => file.session),
  textColumn("Began (UTC)", (file) => (file.start ? dateAndTime(file.start) : NONE)),
  numberColumn("Size", (file) => file.bytes, bytes),
];

export function Files({ files }: WholeReport): JSX.Element {
  return (
    <Card title="Trace files">
      <Table label="Trace files" columns={FILE_COLUMNS} rows={files.rows} limit={5} />
      <LeftOut rows={files.left_out} what="more files, whose events are counted" />
    </Card>
  );
}

export const machineName = ({ host, traces, has_more_traces }: Machine): string =>
  host ?? `${traces.join(", ")}${has_more_traces ? " and more" : ""}`;

interface ChooserProps extends WholeReport {
  chosen: number;
  choose: (index: number) => void;
}

export function MachineChooser(props: ChooserProps): JSX.Element {
  const { machines, has_more_machines, chosen, choose } = props;
  const how = has_more_machines ? `more than ${machines.length}` : machines.length;
  return (
    <Card
      title="Machines"
      note={`The files are from ${how} machines. Choose the one to report on.`}
    >
      <div class="machines padded" role="radiogroup" aria-label="Machine">
        {machines.map((one, index) => (
          <label>
            <input
              type="radio"
              name="machine"
              checked={index === chosen}
              onChange={() => choose(index)}
            />
            <strong title={machineName(one)}>
              <bdi>{machineName(one)}</bdi>
            </strong>
            <span class="muted">{one.machine}</span>
            <span class="muted">
              {one.from
                ? `${duration(one.span_ns)} from ${dateAndTime(one.from)} UTC`
                : "No events"}
            </span>
          </label>
        ))}
      </div>
    </Card>
  );
}

function busyNote({ cpu, machine }: Report): string {
  if (cpu.busy_percent === undefined) return cpu.switches || cpu.samples ? "cannot be known" : "";
  const all = machine.processors ?? 0;
  return cpu.processors < all
    ? `of the ${cpu.processors} of ${all} processors that it shows`
    : `of ${plural(cpu.processors, "processor")}`;
}

export function Totals(report: Report): JSX.Element {
  const { connections: network, disk_io: disk, cpu, from, until } = report;
  const traffic = Number(network.sent_bytes) + Number(network.received_bytes);
  const isInParts =
    from && until && Date.parse(until) - Date.parse(from) > Number(report.span_ns) / 1e6 + 2;
  return (
    <Figures
      figures={[
        {
          label: "Span",
          value: duration(report.span_ns),
          note:
            from && `${isInParts ? "in parts, " : ""}from ${dateAndTime(from).slice(0, 19)} UTC`,
        },
        { label: "Events", value: count(report.events) },
        {
          label: "CPU busy",
          value: percent((cpu.busy_percent ?? NaN) / 100),
          note: busyNote(report),
        },
        { label: "Disk", value: disk.operations ? bytes(disk.bytes) : NONE },
        { label: "Network", value: network.rows.length ? bytes(traffic) : NONE },
      ]}
    />
  );
}

const hasTimes = ({ rows }: Cpu): boolean => !!(rows[0]?.cpu_ns || rows[0]?.estimated_ns);

/** A process whose time is not known shows its samples. */
function bar(cpu: Cpu, usage: Usage, namesFiles: boolean): Bar {
  const { process, pid, file, cpu_ns, estimated_ns, samples, cpu_percent } = usage;
  const ns = cpu_ns || estimated_ns;
  const about = estimated_ns ? "≈ " : "";
  const period = cpu.traces > 1 && usage.period_ns && `(${duration(usage.period_ns)})`;
  return {
    label: process,
    detail: [pid, namesFiles && file && `in ${file}`, period].filter(Boolean).join(" "),
    value: hasTimes(cpu) ? Number(ns ?? 0) : samples,
    text: ns ? about + duration(ns) : plural(samples, "sample"),
    share: cpu_percent === undefined ? undefined : percent(cpu_percent / 100),
  };
}

function cpuNote(cpu: Cpu): string {
  const { source, period_ns, traces, rows } = cpu;
  if (!period_ns && !hasTimes(cpu)) return "From samples, whose time cannot be known.";
  const period = traces > 1 ? "the time in brackets, of the row's file" : duration(period_ns);
  const parts = [
    source === "switches" ? "From context switches." : "Estimated from samples.",
    period_ns && `100% is one processor for ${period}.`,
    rows.some(
      (row) => (row.cpu_ns || row.estimated_ns) && row.pid !== undefined && !row.period_ns,
    ) && "A file of only some processes has percentages only for a window within their activity.",
  ];
  return parts.filter(Boolean).join(" ");
}

export function CpuByProcess({ cpu }: Report): JSX.Element {
  const [limit, setLimit] = useState(FIRST_BARS);
  const { namesFiles } = useLabels();
  const title = "CPU by process";
  if (!cpu.source && cpu.switches)
    return (
      <Card title={title} note="It cannot be known, since context switches are missing.">
        {null}
      </Card>
    );
  if (!cpu.source)
    return <Absent title={title} what="context switches or samples" groups="kernel: [cswitch]" />;
  const bars = cpu.rows.slice(0, limit).map((usage) => bar(cpu, usage, namesFiles));
  return (
    <Card title={title} note={cpuNote(cpu)}>
      <BarList label={title} bars={bars} />
      <ShowMore total={cpu.rows.length} limit={limit} setLimit={setLimit} />
      <LeftOut rows={cpu.left_out} what="processes that used less" />
      {cpu.switches_are_reliable && cpu.unmatched_switches > 0 && (
        <Footnote>
          Not counted: {plural(cpu.unmatched_switches, "slice", "slices")} whose closing switch is
          missing.
        </Footnote>
      )}
    </Card>
  );
}
