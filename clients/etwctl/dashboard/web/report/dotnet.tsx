/** What the .NET runtime did in one process: pauses, compilation, allocations and exceptions. */
import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { bytes, count, duration, NONE, percent, plural } from "../shared/format";
import { Card } from "../shared/parts";
import { CallStack } from "./code";
import { Absent, Footnote, LeftOut, OwnerName, Time } from "./common";
import type { Amount, DotnetProcess, Interval, Intervals, Report, TypeRow } from "./data";
import { Outline, OutlineRow } from "./outline";

const TITLE = ".NET";
const FIRST_ROWS = 5;

function Part(props: {
  title: string;
  /** Absent if the trace has none of its events. */
  value?: string;
  note: string;
  children: ComponentChildren;
}): JSX.Element {
  return (
    <section class="part" aria-label={props.title}>
      <header>
        <h3>{props.title}</h3>
        <strong>{props.value ?? NONE}</strong>
        <span class="muted">{props.value ? props.note : "None in the trace"}</span>
      </header>
      {props.value && props.children}
    </section>
  );
}

function pauseLabel({ generation, is_background, reason }: Interval): string {
  const parts = [generation !== undefined && `Generation ${generation}`, reason];
  return [...parts, is_background && "background"].filter(Boolean).join(", ") || "(unknown)";
}

function Longest(props: {
  title: string;
  all: Intervals;
  label: (row: Interval) => string;
}): JSX.Element {
  const row = (one: Interval): JSX.Element => (
    <OutlineRow
      label={<bdi title={props.label(one)}>{props.label(one)}</bdi>}
      cells={[<Time time={one.time} />, duration(one.duration_ns)]}
    />
  );
  return (
    <>
      <Outline
        titles={[props.title, "Time (UTC)", "Took"]}
        rows={props.all.rows.map(row)}
        limit={FIRST_ROWS}
      />
      {props.all.unknown > 0 && (
        <Footnote>Left out: {count(props.all.unknown)} whose length is not known.</Footnote>
      )}
    </>
  );
}

const sizeOf = (amount: Amount): number => Number(amount.bytes ?? amount.count);
const amountText = (one: Amount): string =>
  one.bytes === undefined ? count(one.count) : bytes(one.bytes);

function Types({ all, unit }: { all: DotnetProcess["exceptions"]; unit: string }): JSX.Element {
  const row = (type: TypeRow): JSX.Element => {
    const inside = (): JSX.Element => (
      <div class="stacks">
        {type.message && (
          <p>
            <span class="muted">The first says:</span> <bdi>{type.message}</bdi>
          </p>
        )}
        {type.stacks.rows.map((one) => (
          <CallStack title={`${amountText(one)} in`} {...one} />
        ))}
        {type.stacks.left_out > 0 && (
          <p class="muted">and {plural(type.stacks.left_out, "other stack")}</p>
        )}
      </div>
    );
    return (
      <OutlineRow
        label={<bdi title={type.type}>{type.type}</bdi>}
        cells={[amountText(type), percent(sizeOf(type) / sizeOf(all))]}
        inside={type.message || type.stacks.rows.length ? inside : undefined}
      />
    );
  };
  return (
    <>
      <Outline
        titles={["Type", unit, "Of all types"]}
        rows={all.rows.map(row)}
        limit={FIRST_ROWS}
      />
      <LeftOut rows={all.left_out} what="lesser types" />
    </>
  );
}

function totalOf({ count, total_ns, unknown }: Intervals): string | undefined {
  return count ? duration(total_ns) : unknown ? "Unknown" : undefined;
}

function Runtime({ process, spanNs }: { process: DotnetProcess; spanNs: number }): JSX.Element {
  const { collections, pauses, jit, allocations, exceptions } = process;
  const pauseNote =
    `${percent(Number(pauses.total_ns) / spanNs)} of the span, in ` +
    `${plural(pauses.count, "pause")} for ${plural(collections.count, "collection")}`;
  return (
    <div class="parts">
      <Part
        title="GC pauses"
        value={totalOf(pauses) ?? (collections.count ? "Unknown" : undefined)}
        note={pauses.count ? pauseNote : plural(collections.count, "collection")}
      >
        <Longest title="Longest pauses" all={pauses} label={pauseLabel} />
        <Footnote>
          Collections of generations 0, 1 and 2: {collections.by_generation.map(count).join(" / ")}.
          In the background: {count(collections.background)}.
        </Footnote>
      </Part>
      <Part title="JIT time" value={totalOf(jit)} note={plural(jit.count, "method")}>
        <Longest title="Slowest to compile" all={jit} label={(row) => row.method ?? "(unknown)"} />
      </Part>
      <Part
        title="Allocations"
        value={allocations.rows.length ? amountText(allocations) : undefined}
        note="estimated from a sample every 100 KB"
      >
        <Types all={allocations} unit="Bytes" />
      </Part>
      <Part
        title="Exceptions"
        value={exceptions.rows.length ? amountText(exceptions) : undefined}
        note="thrown, whether or not caught"
      >
        <Types all={exceptions} unit="Thrown" />
      </Part>
    </div>
  );
}

export function Dotnet({ dotnet, span_ns }: Report): JSX.Element {
  const [chosen, choose] = useState(0);
  const process = dotnet.rows[chosen];
  if (!process)
    return (
      <Absent
        title={TITLE}
        what="collections, compilations or exceptions"
        groups="providers: [{name: Microsoft-Windows-DotNETRuntime, keywords: 0x8019}]"
      />
    );
  const actions = dotnet.rows.length > 1 && (
    <select
      aria-label=".NET process"
      onChange={(event) => choose(event.currentTarget.selectedIndex)}
    >
      {dotnet.rows.map((row) => (
        <option>
          {row.process} {row.pid}
        </option>
      ))}
    </select>
  );
  const note = (
    <>
      <OwnerName owner={process} />
      {dotnet.rows.length > 1 && `, one of ${count(dotnet.rows.length)} processes`}
    </>
  );
  return (
    <Card title={TITLE} note={note} actions={actions}>
      <Runtime key={chosen} process={process} spanNs={Number(span_ns)} />
      <LeftOut rows={dotnet.left_out} what="quieter processes" />
      {dotnet.overflowed && (
        <Footnote>There were too many processes, types or stacks to keep them all.</Footnote>
      )}
    </Card>
  );
}
