/** The CPU screen. */
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { duration } from "../../shared/format";
import { Card, Empty } from "../../shared/parts";
import { useHeldWhilePressed } from "../../shared/press";
import { useAnswer } from "../answers";
import { Pending } from "../pending";
import { zoom } from "../plot/navigation";
import type { SourceScreenProps } from "../screens";
import { link, select } from "../selection";
import { timeQuery, versionOf, type Source } from "../source";
import { instant, lengthOf, type Range } from "../time";
import { Chart } from "./chart";
import "./cpu.css";
import { Palette, periodsOf, type Cpu } from "./data";
import { Rankings } from "./rankings";
import { Slowest } from "./slowest";
import { Timeline } from "./timeline";

const COLUMN_PX = 5;

function Nothing({ source }: { source: Source }): JSX.Element {
  const events = <a href={link({ screen: "events" })}>Events</a>;
  if (source.is_reading && !source.isSession) return <Empty title="Reading" />;
  if (source.has_cpu)
    return (
      <Empty title="CPU time cannot be known">
        Context switches are missing, and there are no samples. See {events}.
      </Empty>
    );
  return (
    <Empty title={`No context switches or samples${source.is_reading ? " so far" : ""}`}>
      This screen needs a session with <code>kernel: [cswitch]</code> or{" "}
      <code>kernel: [profile]</code>. All other events are under {events}.
    </Empty>
  );
}

/** Empty if the shares are of the whole range, or of the present. */
function periodNote(cpu: Cpu, range: Range): string {
  const [period, other] = periodsOf(cpu);
  if (cpu.recent_ns || !period) return "";
  if (other) return " for the time that each row gives";
  return period === duration(lengthOf(range)) ? "" : ` for the ${period} that can be counted`;
}

function basis(cpu: Cpu, range: Range): string {
  const { unit, has_estimates, is_lower_limit, timeline, gaps } = cpu;
  if (unit === "samples") return "samples a second, since their time cannot be known";
  const lacksShares = cpu.processes.rows.some(
    (row) => (row.cpu_ns || row.estimated_ns) && !row.period_ns,
  );
  const parts = [
    `100% is one processor${periodNote(cpu, range)}`,
    !cpu.recent_ns &&
      lacksShares &&
      "a trace of only some processes has percentages only for a range within their activity",
    gaps.length > 0 && "gaps are left out",
    has_estimates && (timeline ? "≈ is estimated from samples" : "estimated from samples"),
    is_lower_limit && "times may be too low, as many switches are missing",
  ];
  return parts.filter(Boolean).join("; ");
}

function ZoomButtons(props: { source: Source; range: Range; isZoomed: boolean }): JSX.Element {
  const { source, range, isZoomed } = props;
  return (
    <>
      <button aria-label="Zoom out" onClick={() => zoom(source, range, 2)}>
        −
      </button>
      <button aria-label="Zoom in" onClick={() => zoom(source, range, 0.5)}>
        +
      </button>
      {source.isSession && !isZoomed ? (
        <button onClick={() => select({ range })}>Pause</button>
      ) : (
        <button disabled={!isZoomed} onClick={() => select({ range: undefined })}>
          {source.isSession ? "Follow" : "Show all"}
        </button>
      )}
    </>
  );
}

export function CpuScreen({ selection, source }: SourceScreenProps): JSX.Element {
  const { pid, process, tid, filter, search } = selection;
  const recent = source.isSession && source.is_reading && !selection.range;
  const columns = Math.ceil(innerWidth / COLUMN_PX);
  const query = { ...timeQuery(selection), pid, process, tid, recent, columns };
  const [answered, hold] = useHeldWhilePressed(
    useAnswer<Partial<Cpu>>("cpu", query, versionOf(source, selection.range)),
  );
  const cpu = answered.answer?.unit && (answered.answer as Cpu);
  const palette = useMemo(() => new Palette(), [source.id]);
  useMemo(() => palette.update(cpu?.charted ?? []), [palette, cpu]);
  const slowest = <Slowest key="slowest" selection={selection} source={source} />;
  if (!cpu)
    return (
      <>
        <Card title="CPU">
          <Pending of={answered}>
            <Nothing source={source} />
          </Pending>
        </Card>
        {answered.answer && slowest}
      </>
    );
  const range = selection.range ?? { from: instant(cpu.from), until: instant(cpu.until) };
  const picture = { cpu, palette, source, range };
  const unfiltered = filter || search ? "; the search and the filter do not change it" : "";
  return (
    <div class="cpu" aria-busy={answered.isStale}>
      <Card
        title="CPU by process"
        class="pictures"
        note={`${duration(lengthOf(range))}; ${basis(cpu, range)}${unfiltered}`}
        actions={<ZoomButtons source={source} range={range} isZoomed={!!selection.range} />}
      >
        <Chart {...picture} />
        {cpu.timeline && <Timeline {...picture} timeline={cpu.timeline} />}
        <p class="footnote muted">
          Drag to choose a range, and click for the events there. Ctrl and the wheel zoom.
          {!cpu.timeline && " A timeline needs every context switch."}
        </p>
      </Card>
      <div class="rankings" onPointerDown={hold}>
        <Rankings of="processes" {...{ cpu, palette, selection }} />
        <Rankings of="threads" {...{ cpu, palette, selection }} />
      </div>
      {slowest}
    </div>
  );
}
