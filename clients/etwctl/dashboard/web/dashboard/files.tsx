import type { JSX } from "preact";
import { bytes } from "../shared/format";
import { Card } from "../shared/parts";
import { numberColumn, Table, textColumn, type Column } from "../shared/table";
import type { TraceFile } from "./api";

const COLUMNS: Column<TraceFile>[] = [
  textColumn("File", (file) => file.path, "wide"),
  textColumn("Session", (file) => file.session),
  textColumn("Began (UTC)", (file) => file.began.slice(0, 19).replace("T", " ")),
  numberColumn("Size", (file) => file.bytes, bytes),
  numberColumn("Processors", (file) => file.processors || undefined),
  numberColumn("Lost events", (file) => file.lost_events),
  numberColumn("Lost buffers", (file) => file.lost_buffers),
];

export function Files({ files }: { files: TraceFile[] }): JSX.Element {
  return (
    <Card title="Files">
      <Table label="Files" rows={files} columns={COLUMNS} />
    </Card>
  );
}
