/** The box that takes the list to a time. */
import type { JSX } from "preact";
import { parseTime, plus, timeText, type Range } from "../time";

const UNITS: Record<string, number> = {
  ns: 1,
  us: 1e3,
  µs: 1e3,
  ms: 1e6,
  s: 1e9,
  m: 60e9,
  h: 3600e9,
};
const DAY_NS = 864e11;

/** A date and time, a time of day, or an offset from the first event. */
function timeOf(text: string, extent: Range): bigint | undefined {
  const [, amount, unit = ""] = /^\+?(\d+\.?\d*) ?([a-zµ]+)$/.exec(text) ?? [];
  const unitNs = UNITS[unit];
  if (typeof unitNs === "number") return plus(extent.from, Number(amount) * unitNs);
  const sameDay = parseTime(`${timeText(extent.from).slice(0, 10)}T${text}`);
  if (sameDay === undefined) return parseTime(text);
  const nextDay = plus(sameDay, DAY_NS);
  return sameDay < extent.from && nextDay < extent.until ? nextDay : sameDay;
}

export function GoTo({ extent, go }: { extent?: Range; go: (at: bigint) => void }): JSX.Element {
  const onKeyDown = ({
    key,
    currentTarget: box,
  }: JSX.TargetedKeyboardEvent<HTMLInputElement>): void => {
    box.setCustomValidity("");
    if (key !== "Enter" || !extent) return;
    const at = timeOf(box.value.trim(), extent);
    if (at !== undefined) return go(at);
    box.setCustomValidity(
      "Give a UTC time such as 09:30:01.5, perhaps after a date, or an offset such as 2.5s.",
    );
    box.reportValidity();
  };
  return (
    <input
      name="time"
      aria-label="Go to a time"
      placeholder="Go to 09:30:01.5 or 2.5s"
      autocomplete="off"
      spellcheck={false}
      onKeyDown={onKeyDown}
    />
  );
}
