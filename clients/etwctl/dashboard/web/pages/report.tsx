import { type JSX, render } from "preact";
import { useState } from "preact/hooks";
import { ThemeButton } from "../shared/theme";
import { Labels } from "../report/common";
import type { Machine, Report, WholeReport } from "../report/data";
import { Dotnet } from "../report/dotnet";
import { Drivers } from "../report/drivers";
import { FlameGraph } from "../report/flame";
import { Functions } from "../report/functions";
import {
  CpuByProcess,
  Files,
  MachineChooser,
  machineName,
  Scope,
  Totals,
} from "../report/overview";
import { ProcessTree } from "../report/processes";
import "../report/report.css";
import { Connections, Counts, SlowIo } from "../report/tables";
import { WaitsByThread } from "../report/waits";
import { pageData } from "../shared/exact";
import { plural } from "../shared/format";
import { isPartial, Missing } from "../shared/missing";

const SECTIONS: [id: string, name: string, (report: Report) => JSX.Element][] = [
  ["cpu", "CPU", CpuByProcess],
  ["flame", "Flame graph", FlameGraph],
  ["functions", "Functions", Functions],
  ["dotnet", ".NET", Dotnet],
  ["waits", "Waits", WaitsByThread],
  ["drivers", "Drivers", Drivers],
  ["disk", "Disk", (report) => <SlowIo io={report.disk_io} kind="disk" />],
  ["files", "Files", (report) => <SlowIo io={report.file_io} kind="file" />],
  ["connections", "Connections", Connections],
  ["processes", "Processes", ProcessTree],
  ["events", "Events", Counts],
];

function titleOf({ files }: WholeReport): string {
  const others = files.rows.length + files.left_out - 1;
  return `${files.rows[0]?.name}${others ? ` and ${plural(others, "more file")}` : ""}`;
}

function Sections({ whole, machine }: { whole: WholeReport; machine: Machine }): JSX.Element {
  const report = { ...whole, ...machine, machine } as unknown as Report;
  const namesFiles = whole.machines.length > 1 || machine.traces.length > 1;
  const givesDates = namesFiles || machine.from?.slice(0, 10) !== machine.until?.slice(0, 10);
  return (
    <Labels.Provider value={{ namesFiles, givesDates, isPartial: isPartial(whole.missing) }}>
      <Totals {...report} />
      {whole.machines.length === 1 && <Files {...whole} />}
      {SECTIONS.map(([id, , Section]) => (
        <div id={id} class={givesDates ? "dated" : undefined}>
          <Section {...report} />
        </div>
      ))}
    </Labels.Provider>
  );
}

function Page(report: WholeReport): JSX.Element {
  const [chosen, choose] = useState(0);
  const machine = report.machines[chosen] as Machine;
  return (
    <>
      <header class="top">
        <h1>{report.machines.length > 1 ? machineName(machine) : titleOf(report)}</h1>
        <nav aria-label="Sections">
          {SECTIONS.map(([id, name]) => (
            <a href={`#${id}`}>{name}</a>
          ))}
        </nav>
        <ThemeButton />
      </header>
      <main class="stack">
        <Scope {...report} />
        <Missing missing={report.missing} limit={20} confirms />
        {report.machines.length > 1 && (
          <>
            <Files {...report} />
            <MachineChooser {...report} chosen={chosen} choose={choose} />
          </>
        )}
        <Sections key={chosen} whole={report} machine={machine} />
      </main>
    </>
  );
}

const report = pageData<WholeReport>();
document.title = `${titleOf(report)} – etwd report`;
render(<Page {...report} />, document.getElementById("page") as HTMLElement);
