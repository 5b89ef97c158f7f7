/** All of one event. */
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { plural } from "../../shared/format";
import { Card } from "../../shared/parts";
import { useAnswer } from "../answers";
import { filtersOf, link, NO_NARROWING, type Selection } from "../selection";
import type { Source } from "../source";
import { plus } from "../time";
import { eventTitle, valueText, type EventRow, type TraceEvent, type Value } from "./event";
import { payloadDump, payloadTexts } from "./payload";
import { placeOf } from "./place";

const OPEN_MEMBERS = 16; // a larger branch starts closed
const AROUND_NS = 5e6; // the least time on each side of an event, on the CPU screen

type Branch = Value[] | Record<string, Value>;

const isBranch = (value?: Value): value is Branch => typeof value === "object" && value !== null;

/** `label` has the shape of the value, where that has names. */
function Member({
  name,
  value,
  label,
}: {
  name: string;
  value: Value;
  label?: Value;
}): JSX.Element {
  const size = isBranch(value) ? Object.keys(value).length : 0;
  const [isOpen, setOpen] = useState(size <= OPEN_MEMBERS);
  if (!isBranch(value) || !size)
    return (
      <li class="leaf">
        <bdi class="name">{name}</bdi>
        <span class="value">
          <bdi>{valueText(value)}</bdi>
          {label != null && !isBranch(label) && <bdi class="muted"> {label}</bdi>}
        </span>
      </li>
    );
  return (
    <li>
      <details open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
        <summary>
          <bdi>{name}</bdi>{" "}
          <span class="muted">{plural(size, Array.isArray(value) ? "item" : "field")}</span>
        </summary>
        {isOpen && <Tree members={value} labels={label} />}
      </details>
    </li>
  );
}

function Tree({ members, labels }: { members: Branch; labels?: Value }): JSX.Element {
  const named = new Map(Object.entries(isBranch(labels) ? labels : {}));
  return (
    <ul class="tree mono">
      {Object.entries(members).map(([name, value]) => (
        <Member
          key={name}
          name={Array.isArray(members) ? `[${name}]` : name}
          value={value}
          label={named.get(name)}
        />
      ))}
    </ul>
  );
}

function Payload({ title, hex }: { title: string; hex?: string }): JSX.Element | null {
  if (!hex) return null;
  const texts = payloadTexts(hex);
  return (
    <>
      <h3>
        {title}, {plural(hex.length / 2, "byte")}
      </h3>
      {texts.length > 0 && (
        <ul class="texts mono" aria-label="Text in the payload">
          {texts.map((text) => (
            <li>{text}</li>
          ))}
        </ul>
      )}
      <pre class="dump muted">{payloadDump(hex)}</pre>
    </>
  );
}

/** Finding the names may take a download, so the list does not wait for them. */
function Stack({ row, source }: { row: EventRow; source: Source }): JSX.Element {
  const query = { source: source.name, row: row.row, stop: row.row + 1, names: true };
  const named = useAnswer<object, EventRow>("rows", row.row < 0 ? undefined : query, "");
  const frames: TraceEvent["frames"] = (named.isStale ? row : (named.rows[0] ?? row)).record.frames;
  return (
    <>
      <h3>Stack, innermost first</h3>
      <ol class="frames mono">
        {row.record.stack?.map((address, i) => {
          const { function: name, file, line } = frames?.[i] ?? {};
          return (
            <li title={file && `${file}:${line}`}>
              {name && <bdi>{name} </bdi>}
              <bdi class={name && "muted"}>{address}</bdi>
            </li>
          );
        })}
      </ol>
    </>
  );
}

function Links({ row, selection, source }: Props): JSX.Element {
  const { pid, tid, process, duration_ns = 0 } = row.record;
  const place = placeOf(row);
  const margin = Math.max(Number(duration_ns) / 2, AROUND_NS);
  const range = {
    from: plus(place.at, -Number(duration_ns) - margin),
    until: plus(place.at, margin),
  };
  const links = {
    "Its neighbours": filtersOf(selection).length > 0 && { ...NO_NARROWING, ...place },
    "Only its process": pid != null &&
      pid !== selection.pid && { pid, process, tid: undefined, ...place },
    "Only its thread": tid != null &&
      tid !== selection.tid && { pid: pid ?? undefined, process, tid, ...place },
    "CPU around it": source.has_cpu && { screen: "cpu", range, ...place },
  };
  return (
    <p class="links">
      {Object.entries(links).map(([title, change]) => change && <a href={link(change)}>{title}</a>)}
    </p>
  );
}

interface Props {
  row: EventRow;
  selection: Selection;
  source: Source;
  close: () => void;
}

export function EventDetail(props: Props): JSX.Element {
  const { record, file } = props.row;
  const { fields, labels, stack, message, raw, surplus, ...header } = record;
  delete header.frames;
  const close = (
    <button class="quiet" onClick={props.close}>
      Close
    </button>
  );
  return (
    <Card title={eventTitle(record)} note={record.provider} class="detail" actions={close}>
      <div class="padded" tabIndex={0}>
        <Links {...props} />
        {message && <p class="verbatim">{message}</p>}
        {Object.keys(fields).length > 0 && (
          <>
            <h3>Fields</h3>
            <Tree key={props.row.row} members={fields} labels={labels} />
          </>
        )}
        <Payload title="Not decoded" hex={raw} />
        <Payload title="After the last field" hex={surplus} />
        {stack && <Stack {...props} />}
        <h3>Header</h3>
        <Tree members={{ ...header, ...(file && { file }) }} />
      </div>
    </Card>
  );
}
