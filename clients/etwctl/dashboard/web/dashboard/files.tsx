/** The Files screen: what each file says of itself, and what reading it has found to be lost. */
import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { bytes, dateAndTime, plural } from "../shared/format";
import type { MissingFacts } from "../shared/missing";
import { Card } from "../shared/parts";
import { numberColumn, Table, textColumn, type Column } from "../shared/table";
import { call, type TraceFile } from "./api";
import { useScreenMissing } from "./screen_missing";
import type { ScreenProps } from "./screens";
import { fileName } from "./server_os";
import type { ListedSource, Source } from "./source";

const POLL_MS = 200;

async function askMachines(signal: AbortSignal): Promise<Source[]> {
  const machines: Source[] = [];
  for (const { name } of await call<ListedSource[]>("GET", "sources", {}, signal))
    machines.push(
      (await call<{ answer: Source }>("POST", "source", { source: name }, signal)).answer,
    );
  return machines;
}

/** Undefined until the files have all been read. */
function useMachines(): Source[] | undefined {
  const [read, setRead] = useState<Source[]>();
  useEffect(() => {
    const stop = new AbortController();
    let timer = 0;
    const poll = async (): Promise<void> => {
      const machines = await askMachines(stop.signal).catch(() => undefined);
      if (stop.signal.aborted) return;
      if (machines?.every(({ is_reading }) => !is_reading)) setRead(machines);
      else timer = setTimeout(() => void poll(), POLL_MS);
    };
    void poll();
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, []);
  return read;
}

const nameOf = ({ path }: TraceFile): string => fileName(path);

/** Empty if it has lost nothing. A header counts only what ETW lost, and a recording's nothing. */
function lossesOf(file: TraceFile, statements: MissingFacts[]): string[] {
  const isOwn = (one: { file?: string }): boolean => one.file === nameOf(file);
  const items = statements.flatMap(({ items }) => items).filter(isOwn);
  const gaps = statements.flatMap(({ gaps }) => gaps.rows).filter(isOwn);
  const mayHaveMore = statements.some(({ gaps }) => gaps.left_out);
  return [
    items.some(({ kind }) => kind === "cut") && "cut off",
    items.some(({ kind }) => kind === "filtered" || kind === "hidden") && "what was filtered out",
    !!file.lost_events && plural(file.lost_events, "event"),
    !!file.lost_buffers && plural(file.lost_buffers, "buffer"),
    gaps.length > 0 && `${plural(gaps.length, "gap")}${mayHaveMore ? " or more" : ""}`,
    !gaps.length && mayHaveMore && "perhaps some gaps",
  ].filter((text) => text !== false);
}

export function Files({ files }: ScreenProps): JSX.Element {
  const machines = useMachines();
  const statements = machines?.flatMap(({ missing }) => missing ?? []);
  const nothing = machines?.some(({ failure }) => failure)
    ? "not known: the reading stopped early"
    : "nothing";
  useScreenMissing(statements?.flatMap(({ items }) => items).filter(({ file }) => file) ?? []);
  const lost = (file: TraceFile): JSX.Element | string => {
    if (!statements) return <span class="muted">not read yet</span>;
    const losses = lossesOf(file, statements).join(", ");
    const hasNamesake = files.some((other) => other !== file && nameOf(other) === nameOf(file));
    return losses ? (
      <span class="bad">
        {losses}
        {hasNamesake && ", here or in another file of this name"}
      </span>
    ) : (
      nothing
    );
  };
  const columns: Column<TraceFile>[] = [
    { ...textColumn("File", nameOf), cell: (file) => <bdi title={file.path}>{nameOf(file)}</bdi> },
    { title: "Lost", cell: lost },
    textColumn("Session", (file) => file.session),
    textColumn("Began (UTC)", (file) => dateAndTime(file.began).slice(0, 19)),
    numberColumn("Size", (file) => file.bytes, bytes),
    numberColumn("Processors", (file) => file.processors || undefined),
    textColumn("Path", (file) => file.path, "wide"),
  ];
  return (
    <Card title="Files">
      <Table label="Files" rows={files} columns={columns} />
    </Card>
  );
}
