/** The hottest functions, and the modules that lack symbols. */
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { count, percent, plural } from "../shared/format";
import { Card } from "../shared/parts";
import { type Column, Table, textColumn } from "../shared/table";
import { CodeName, codeName, NO_MODULE } from "./code";
import { Absent, Footnote, LeftOut } from "./common";
import type { Code, Profile, Samples } from "./data";
import "./profile.css";

function sampleColumn(title: string, key: keyof Samples, whole: number): Column<Samples> {
  const cell = (row: Samples): JSX.Element => (
    <>
      {count(row[key])}
      <span class="share" style={{ "--share": `${(100 * row[key]) / whole}%` }}>
        {percent(row[key] / whole)}
      </span>
    </>
  );
  return { title, cell, kind: "number", sort: (row) => row[key] };
}

const sampleColumns = (whole: number): Column<Samples>[] => [
  sampleColumn("Own", "own_samples", whole),
  sampleColumn("Total", "total_samples", whole),
];

const nameCell = (code: Code): JSX.Element => (
  <>
    <CodeName code={code} /> {!code.function && <span class="muted">unnamed frames</span>}
  </>
);

function MissingSymbols({ functions, missing_symbols: missing }: Profile): JSX.Element | null {
  const title = "Missing symbols";
  const columns: Column<(typeof missing.rows)[number]>[] = [
    textColumn("Module", (row) => row.module ?? NO_MODULE),
    textColumn("Why", (row) => row.reason, "wide"),
    ...sampleColumns(functions.samples),
  ];
  const note = (
    <>
      {plural(missing.rows.length + missing.left_out, "module")}. Shares are of the same samples.
      Give the place of their symbols with <code>--symbols</code>.
    </>
  );
  return missing.rows.length ? (
    <Card title={title} note={note}>
      <Table label={title} columns={columns} rows={missing.rows} limit={5} />
      <LeftOut rows={missing.left_out} what="modules with fewer samples" />
    </Card>
  ) : null;
}

export function Functions(profile: Profile): JSX.Element {
  const { functions } = profile;
  const [search, setSearch] = useState("");
  const title = "Hottest functions";
  if (!functions.samples) return <Absent title={title} what="samples" groups="stacks: [profile]" />;
  const columns: Column<Code & Samples>[] = [
    { title: "Function", kind: "wide", cell: nameCell, sort: codeName },
    ...sampleColumns(functions.samples),
  ];
  const rows = functions.rows.filter((row) =>
    `${row.module ?? ""}!${codeName(row)}`.toLowerCase().includes(search),
  );
  const filter = (
    <input
      type="search"
      placeholder="Filter"
      aria-label="Filter functions"
      onInput={(event) => setSearch(event.currentTarget.value.toLowerCase())}
    />
  );
  const note = `Shares are of ${plural(functions.samples, "sample")}, idle ones aside. Total includes what a function calls.`;
  return (
    <div class="stack">
      <Card title={title} note={note} actions={filter}>
        <Table label={title} columns={columns} rows={rows} limit={10} />
        {functions.named_frames < functions.frames && (
          <Footnote>
            {count(functions.named_frames)} of {plural(functions.frames, "frame")} have a name. The
            others count under their module.
          </Footnote>
        )}
        <LeftOut rows={functions.left_out} what="functions with fewer samples" />
        {functions.overflowed && (
          <Footnote>There were too many functions or stacks to keep them all.</Footnote>
        )}
      </Card>
      <MissingSymbols {...profile} />
    </div>
  );
}
