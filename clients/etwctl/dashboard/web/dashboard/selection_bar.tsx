/** The controls of the selection. */
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import type { Session } from "./daemon";
import { FilterInput } from "./filter_input";
import { link, NO_PROCESS, select, sessionSource, type Change, type Selection } from "./selection";
import { savedOf } from "./snapshots";
import { sourceTitle, type ListedSource, type Source } from "./source";
import { clockText, rangeText, timeText } from "./time";

const TYPING_MS = 300;

interface Props {
  selection: Selection;
  source?: Source;
  sessions: Session[];
  listed: ListedSource[];
}

/** A saved snapshot's file name is too long for the menu, and what tells it apart comes last. */
function titleOf(listed: ListedSource): string {
  const { trigger, session, fired } = savedOf(listed.name) ?? {};
  return fired === undefined
    ? sourceTitle(listed)
    : `${trigger} at ${clockText(fired, 3)}, ${session}`;
}

function SourceChoice({ selection, sessions, listed }: Props): JSX.Element {
  const machines = listed.filter(({ name }) => name.startsWith("machine:"));
  const groups: Record<string, ListedSource[]> = {
    Sessions: sessions.map(({ name }) => ({ name: sessionSource(name) })),
    Machines: machines,
    Snapshots: listed.filter(({ name }) => name.startsWith("snapshot:")),
  };
  const isListed = Object.values(groups)
    .flat()
    .some(({ name }) => name === selection.source);
  const place = (one: ListedSource): string =>
    machines.length > 1 && machines.includes(one)
      ? `Machine ${machines.indexOf(one) + 1} of ${machines.length}: `
      : "";
  const option = (one: ListedSource): JSX.Element => (
    <option key={one.name} value={one.name}>
      {place(one)}
      {titleOf(one)}
    </option>
  );
  return (
    <select
      aria-label="Source"
      value={selection.source}
      onChange={({ currentTarget }) => select({ source: currentTarget.value })}
    >
      {!isListed && option({ name: selection.source })}
      {Object.entries(groups).map(
        ([label, sources]) =>
          sources.length > 0 && (
            <optgroup key={label} label={label}>
              {sources.map(option)}
            </optgroup>
          ),
      )}
    </select>
  );
}

function Chip(props: {
  what: string;
  title?: string;
  undo: Change;
  children: ComponentChildren;
}): JSX.Element {
  return (
    <span class="chip" title={props.title}>
      <span>{props.children}</span>
      <a href={link(props.undo)} aria-label={`Clear the ${props.what}`}>
        ×
      </a>
    </span>
  );
}

function Search({ search }: { search: string }): JSX.Element {
  const [text, setText] = useState(search);
  useLayoutEffect(() => setText((typed) => (typed.trim() === search ? typed : search)), [search]);
  const apply = (): void => select({ search: text.trim() }, { replace: !!search && !!text.trim() });
  useEffect(() => {
    const timer = text.trim() === search ? 0 : setTimeout(apply, TYPING_MS);
    return () => clearTimeout(timer);
  }, [text]);
  return (
    <input
      type="search"
      name="search"
      aria-label="Search events"
      placeholder="Search for words"
      autocomplete="off"
      spellcheck={false}
      value={text}
      onInput={({ currentTarget }) => setText(currentTarget.value)}
    />
  );
}

export function SelectionBar(props: Props): JSX.Element {
  const { range, pid, process, tid, search, filter } = props.selection;
  return (
    <div class="selection" role="search" aria-label="Selection">
      <SourceChoice {...props} />
      {range && (
        <Chip
          what="range"
          title={`${timeText(range.from)} to ${timeText(range.until)}`}
          undo={{ range: undefined }}
        >
          {rangeText(range)}
        </Chip>
      )}
      {(pid !== undefined || process) && (
        <Chip what="process" undo={NO_PROCESS}>
          <bdi>{process ?? "process"}</bdi> {pid}
        </Chip>
      )}
      {tid !== undefined && (
        <Chip what="thread" undo={{ tid: undefined }}>
          thread {tid}
        </Chip>
      )}
      <Search search={search} />
      <FilterInput filter={filter} source={props.source} />
    </div>
  );
}
