/** A table whose rows open, to show more rows or a stack. */
import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { ShowMore } from "../shared/table";

interface RowProps {
  label: ComponentChildren;
  cells: ComponentChildren[];
  isOpen?: boolean;
  /** Without it the row does not open. */
  inside?: () => ComponentChildren;
}

function Cells({ label, cells }: RowProps): JSX.Element {
  return (
    <>
      <span class="label">{label}</span>
      {cells.map((cell) => (
        <span class="cell">{cell}</span>
      ))}
    </>
  );
}

export function OutlineRow(props: RowProps): JSX.Element {
  const [isOpen, setOpen] = useState(props.isOpen ?? false);
  if (!props.inside)
    return (
      <div class="line">
        <Cells {...props} />
      </div>
    );
  return (
    <details open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary class="line">
        <Cells {...props} />
      </summary>
      {isOpen && <div class="inside">{props.inside()}</div>}
    </details>
  );
}

export function Outline(props: {
  titles: string[];
  rows: JSX.Element[];
  limit: number;
}): JSX.Element {
  const [limit, setLimit] = useState(props.limit);
  const [label, ...cells] = props.titles;
  return (
    <div class="outline">
      <div class="line titles">
        <Cells label={label} cells={cells} />
      </div>
      {props.rows.slice(0, limit)}
      <ShowMore total={props.rows.length} limit={limit} setLimit={setLimit} />
    </div>
  );
}
