/** The slowest operations of the selection. */
import type { JSX } from "preact";
import { duration } from "../../shared/format";
import { Card, Empty } from "../../shared/parts";
import { Table, textColumn, type Column } from "../../shared/table";
import { useAnswer } from "../answers";
import { eventTitle, summary, type EventRow } from "../events/event";
import { Pending } from "../pending";
import { link, NO_NARROWING, type Selection } from "../selection";
import { selectionQuery, versionOf, type Source } from "../source";
import { instant } from "../time";

const REST_MS = 1000;

const COLUMNS: Column<EventRow>[] = [
  {
    title: "Took",
    kind: "number",
    cell: ({ row, record }) => (
      <a
        href={link({ ...NO_NARROWING, screen: "events", at: instant(record.time), row })}
        title="Show it among its neighbours"
      >
        {duration(record.duration_ns ?? 0)}
      </a>
    ),
    sort: ({ record }) => record.duration_ns ?? 0,
  },
  textColumn("Ended", ({ record }) => record.time.slice(11, 26)),
  textColumn("Event", ({ record }) => eventTitle(record)),
  textColumn("Process", ({ record }) => `${record.process ?? ""} ${record.pid ?? ""}`),
  textColumn("What", ({ record }) => record.path ?? record.module ?? summary(record), "wide"),
];

export function Slowest({
  selection,
  source,
}: {
  selection: Selection;
  source: Source;
}): JSX.Element {
  const version = versionOf(source, selection.range);
  const restMs = source.isSession ? REST_MS : 0;
  const slowest = useAnswer<object, EventRow>(
    "slowest",
    selectionQuery(selection),
    version,
    restMs,
  );
  return (
    <Card title="Slowest operations" class="slowest">
      <Pending of={slowest}>
        {slowest.rows.length ? (
          <Table
            label="Slowest operations"
            columns={COLUMNS}
            rows={slowest.rows}
            keyOf={({ row }) => row}
            limit={10}
          />
        ) : (
          <Empty title="No operation ends in the selection">
            Disk and file I/O, hard faults, DPCs, interrupts and activities have durations.
          </Empty>
        )}
      </Pending>
    </Card>
  );
}
