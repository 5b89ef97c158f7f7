/** The box of the filter, which completes names. */
import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAnswer } from "./answers";
import { complete, type Names } from "./completion";
import { select } from "./selection";
import { versionOf, type Source } from "./source";

const NAMES_REST_MS = 3000;

export function FilterInput({ filter, source }: { filter: string; source?: Source }): JSX.Element {
  const input = useRef<HTMLInputElement>(null);
  const [text, setText] = useState(filter);
  /** Absent while no choices are to be shown. */
  const [caret, setCaret] = useState<number>();
  const [active, setActive] = useState(-1);
  const [hasFocus, setHasFocus] = useState(false);
  useLayoutEffect(() => setText(filter), [filter]);
  const query = source && hasFocus ? { source: source.name } : undefined;
  const names = useAnswer<Names>(
    "names",
    query,
    source ? versionOf(source) : "",
    NAMES_REST_MS,
  ).answer;
  const { start = 0, choices = [] } =
    names && caret !== undefined ? complete(text.slice(0, caret), names) : {};

  const edit = (box: HTMLInputElement): void => {
    setText(box.value);
    setCaret(box.selectionStart ?? undefined);
    setActive(-1);
  };
  const accept = (choice: string): void => {
    input.current?.setRangeText(`${choice} `, start, caret ?? start, "end");
    if (input.current) edit(input.current);
  };
  const apply = (value: string): void => {
    setCaret(undefined);
    select({ filter: value.trim() });
  };
  const onKeyDown = (key: JSX.TargetedKeyboardEvent<HTMLInputElement>): void => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[key.key];
    const isBegun = caret !== undefined && start < caret && !key.shiftKey;
    const choice = choices[key.key === "Tab" && isBegun ? Math.max(active, 0) : active];
    if (step && !choices.length) edit(key.currentTarget);
    else if (step)
      setActive((Math.max(active, step > 0 ? -1 : 0) + step + choices.length) % choices.length);
    else if (choice && (key.key === "Enter" || key.key === "Tab")) accept(choice);
    else if (key.key === "Enter") apply(key.currentTarget.value);
    else if (key.key === "Escape") setCaret(undefined);
    else return;
    key.preventDefault();
  };
  return (
    <div class="completing">
      <input
        ref={input}
        name="filter"
        class="mono"
        role="combobox"
        aria-label="Filter"
        aria-autocomplete="list"
        aria-controls="completions"
        aria-expanded={choices.length > 0}
        aria-activedescendant={active < 0 ? undefined : `completion-${active}`}
        placeholder='Filter, such as event == "DiskIo/Read" and duration > 1ms'
        autocomplete="off"
        spellcheck={false}
        value={text}
        onInput={({ currentTarget }) => edit(currentTarget)}
        onKeyDown={onKeyDown}
        onFocus={() => setHasFocus(true)}
        onBlur={({ currentTarget }) => {
          setHasFocus(false);
          apply(currentTarget.value);
        }}
      />
      <ul
        id="completions"
        role="listbox"
        aria-label="Completions"
        class="mono"
        hidden={!choices.length}
      >
        {choices.map((choice, i) => (
          <li
            id={`completion-${i}`}
            role="option"
            aria-selected={i === active}
            onMouseDown={(press) => {
              press.preventDefault();
              accept(choice);
            }}
          >
            {choice}
          </li>
        ))}
      </ul>
    </div>
  );
}
