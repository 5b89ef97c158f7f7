/** What the report's sections share. */
import { type ComponentChildren, createContext, type JSX } from "preact";
import { useContext } from "preact/hooks";
import { count, dateAndTime, filesText } from "../shared/format";
import { Card } from "../shared/parts";
import type { Column } from "../shared/table";
import type { Owner } from "./data";

/** What the rows must say, for what the report is made of. */
export const Labels = createContext({ namesFiles: false, givesDates: false, isPartial: false });
export const useLabels = (): { namesFiles: boolean; givesDates: boolean; isPartial: boolean } =>
  useContext(Labels);

export function Time({ time }: { time?: string }): JSX.Element {
  const { givesDates } = useLabels();
  return <time title={time}>{time && (givesDates ? dateAndTime(time) : time.slice(11, 23))}</time>;
}

export function timeColumn<Row>(
  title: string,
  time: (row: Row) => string | undefined,
): Column<Row> {
  return { title, cell: (row) => <Time time={time(row)} />, sort: (row) => time(row) ?? "" };
}

export function OwnerName({ owner }: { owner: Owner }): JSX.Element {
  const { namesFiles } = useLabels();
  return (
    <>
      <bdi>{owner.process}</bdi> <span class="muted">{owner.pid}</span>
      {namesFiles && owner.file && (
        <span class="tag file" title={filesText(owner)}>
          {filesText(owner)}
        </span>
      )}
    </>
  );
}

export const ownerColumn: Column<Owner> = {
  title: "Process",
  cell: (owner) => <OwnerName owner={owner} />,
  sort: (owner) => owner.process,
};

export function Footnote({ children }: { children: ComponentChildren }): JSX.Element {
  return <p class="footnote muted">{children}</p>;
}

export function LeftOut({ rows, what }: { rows: number; what: string }): JSX.Element | null {
  return rows ? (
    <Footnote>
      Left out to keep this page small: {count(rows)} {what}.
    </Footnote>
  ) : null;
}

/** A one-line placeholder for a section for which the trace has no data. */
export function Absent(props: { title: string; what: string; groups: string }): JSX.Element {
  const note = useLabels().isPartial ? (
    `The trace has no ${props.what}. They may be among what was left out of it.`
  ) : (
    <>
      The trace has no {props.what}. To record them, add <code>{props.groups}</code> to the session.
    </>
  );
  return (
    <Card title={props.title} note={note}>
      {null}
    </Card>
  );
}
