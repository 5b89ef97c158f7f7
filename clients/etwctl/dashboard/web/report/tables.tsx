/** Slow I/O, connections, and counts by event. */
import type { JSX } from "preact";
import { bytes, count, duration, percent, plural } from "../shared/format";
import { Card } from "../shared/parts";
import { type Column, numberColumn, Table, textColumn } from "../shared/table";
import { Absent, Footnote, LeftOut, ownerColumn, timeColumn } from "./common";
import type { Connection, Io, Operation, Report, EventCount } from "./data";

const FIRST_ROWS = 10;

const OPERATION_COLUMNS: Column<Operation>[] = [
  numberColumn("Took", (row) => row.duration_ns, duration),
  textColumn("Operation", (row) => row.operation),
  ownerColumn,
  textColumn("Path", (row) => row.path, "wide"),
  numberColumn("Size", (row) => row.bytes || undefined, bytes),
  numberColumn("Offset", (row) => (row.bytes ? row.offset : undefined)),
  timeColumn("Time (UTC)", (row) => row.time),
];

export function SlowIo({ io, kind }: { io: Io; kind: "disk" | "file" }): JSX.Element {
  const title = `Slowest ${kind} I/O`;
  if (!io.operations)
    return (
      <Absent
        title={title}
        what={`${kind} operations from the kernel`}
        groups={`kernel: [${kind}_io]`}
      />
    );
  const untimed = io.operations - io.timed;
  return (
    <Card
      title={title}
      note={`Of ${plural(io.operations, "operation")}, ${bytes(io.bytes)} in all`}
    >
      {io.rows.length > 0 && (
        <Table label={title} columns={OPERATION_COLUMNS} rows={io.rows} limit={FIRST_ROWS} />
      )}
      {untimed > 0 && (
        <Footnote>The trace gives no duration for {count(untimed)} of them.</Footnote>
      )}
    </Card>
  );
}

const CONNECTION_COLUMNS: Column<Connection>[] = [
  ownerColumn,
  textColumn("Protocol", (row) => row.protocol.toUpperCase()),
  textColumn("Local", (row) => row.local),
  textColumn("Remote", (row) => row.remote),
  numberColumn("Sent", (row) => row.sent_bytes, bytes),
  numberColumn("Received", (row) => row.received_bytes, bytes),
  numberColumn("Retransmits", (row) => row.retransmits),
];

export function Connections({ connections: all }: Report): JSX.Element {
  const title = "Connections";
  if (!all.rows.length)
    return <Absent title={title} what="network events" groups="kernel: [tcpip]" />;
  return (
    <Card
      title={title}
      note={`${bytes(all.sent_bytes)} sent, ${bytes(all.received_bytes)} received`}
    >
      <Table label={title} columns={CONNECTION_COLUMNS} rows={all.rows} limit={FIRST_ROWS} />
      <LeftOut rows={all.left_out} what="quieter connections" />
      <LeftOut
        rows={all.unplaced_events}
        what="events of later connections, counted in the totals"
      />
    </Card>
  );
}

/** Never rounds up to 100%. */
function decodedShare({ decoded, events }: EventCount): string {
  return decoded === events ? "100%" : percent(Math.min(decoded / events, 0.999));
}

export function Counts({ counts, events }: Report): JSX.Element {
  const title = "Counts by event";
  const columns: Column<EventCount>[] = [
    textColumn("Provider", (row) => row.provider),
    textColumn(
      "Event",
      (row) => row.event + (row.opcode_name ? ` [${row.opcode_name}]` : ""),
      "wide",
    ),
    numberColumn("Events", (row) => row.events),
    { title: "Of all events", kind: "number", cell: (row) => percent(row.events / events) },
    { title: "Decoded", kind: "number", cell: (row) => decodedShare(row) },
  ];
  return (
    <Card title={title} note={plural(counts.rows.length + counts.left_out, "kind")}>
      <Table label={title} columns={columns} rows={counts.rows} limit={FIRST_ROWS} />
      <LeftOut rows={counts.left_out} what="rarer kinds" />
    </Card>
  );
}
