/** The headline figures of the Sessions screen, and what they leave out. */
import type { Exact } from "../shared/exact";
import { count, NONE, plural } from "../shared/format";
import type { MissingItem } from "../shared/missing";
import type { Figure } from "../shared/parts";
import type { SessionStatus } from "./api";
import type { Session } from "./daemon";

const NAMES_LISTED = 5;

const hasCounts = ({ status }: Session): boolean => status?.events !== undefined;
export const showsAllSubscribers = ({ status, allow }: Session): boolean =>
  !!status && allow.includes("inspect");

const sum = (values: (Exact | undefined)[]): bigint =>
  values.reduce<bigint>((total, value) => total + BigInt(value ?? 0), 0n);

/** A gap does not always count its events, so after one the count is only a lower bound. */
export function lossText(statuses: SessionStatus[]): string {
  const [gaps, events] = [
    sum(statuses.map((s) => s.gaps)),
    sum(statuses.map((s) => s.lost_events)),
  ];
  if (!gaps) return "0";
  return `${events ? `${count(String(events))} or more` : "some"} in ${plural(Number(gaps), "gap")}`;
}

export function totals(sessions: Session[]): Figure[] {
  const known = sessions.flatMap(({ status }) => status ?? []);
  const counted = sessions.filter(hasCounts);
  const hasRate = counted.length > 0 && counted.every(({ rate }) => rate !== undefined);
  const rate = counted.reduce((total, { rate }) => total + (rate ?? 0), 0);
  const subscribers = known.flatMap((status) => status.subscribers);
  const dropped = sum(subscribers.map((one) => one.dropped));
  const hasSkipped = subscribers.some((one) => one.skips);
  const ofSubscribers = sessions.every(showsAllSubscribers)
    ? undefined
    : "Partial: those you may see";
  const ofCounts =
    counted.length === sessions.length
      ? undefined
      : counted.length
        ? `Partial: ${counted.length} of ${sessions.length} sessions`
        : "Hidden";
  const loss = lossText(known);
  return [
    {
      label: "Sessions running",
      value: `${known.filter(({ state }) => state === "running").length} of ${known.length}`,
      note:
        known.length < sessions.length
          ? `Partial: ${sessions.length - known.length} more hidden`
          : undefined,
    },
    { label: "Events a second", value: hasRate ? count(Math.round(rate)) : NONE, note: ofCounts },
    {
      label: "Lost at the source",
      value: counted.length ? loss : NONE,
      tone: loss === "0" ? undefined : "warn",
      note: ofCounts,
    },
    { label: "Subscribers", value: count(subscribers.length), note: ofSubscribers },
    {
      label: "Dropped for subscribers",
      value: hasSkipped ? `over ${count(String(dropped))}` : count(String(dropped)),
      tone: dropped || hasSkipped ? "warn" : undefined,
      note: ofSubscribers,
    },
  ];
}

function namesOf(sessions: Session[]): string {
  const names = sessions.slice(0, NAMES_LISTED).map(({ name }) => name);
  const rest = sessions.length > NAMES_LISTED ? [`${sessions.length - NAMES_LISTED} more`] : [];
  const list = new Intl.ListFormat("en-GB").format([...names, ...rest]);
  return `${sessions.length === 1 ? "session" : "sessions"} ${list}`;
}

export function missingFromTotals(sessions: Session[], user: string): MissingItem[] {
  const hidden = (some: Session[], what: string, advice: string): MissingItem[] =>
    some.length
      ? [{ kind: "hidden", text: `the totals leave out ${what}${namesOf(some)}`, advice }]
      : [];
  const known = sessions.filter(({ status }) => status);
  return [
    ...hidden(
      sessions.filter(({ status }) => !status),
      "",
      `no access rule allows ${user} 'status' there`,
    ),
    ...hidden(
      known.filter((session) => !hasCounts(session)),
      "the events and losses of ",
      "counts need 'status' from a rule that shows every event, and stacks",
    ),
    ...hidden(
      known.filter((session) => !showsAllSubscribers(session)),
      "other users' subscribers of ",
      "those need 'inspect'",
    ),
  ];
}
