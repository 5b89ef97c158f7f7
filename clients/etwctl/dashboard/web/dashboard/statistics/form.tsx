/** The queries to start from, and the settings of the present one. */
import type { JSX } from "preact";
import type { Session } from "../daemon";
import { link, select } from "../selection";
import {
  fromNamed,
  hasSpan,
  isSameQuery,
  LISTS,
  ownOf,
  READY_MADE,
  splitList,
  statsQuery,
  TEXTS,
  type StatsQuery,
} from "./query";

type Field = [name: keyof StatsQuery, label: string, placeholder: string];

const FIELDS: Field[] = [
  ["by", "Group by", "process, path, fields.Status"],
  ["value", "Values", "count, p99(duration), cpu_percent"],
  ["every", "Every", "1s or auto"],
  ["event", "Events", "All; or such as DiskIo/*"],
  ["where", "Where", "Such as duration > 1ms"],
  ["top", "Top", "All"],
];

const SPAN_FIELDS: Field[] = [
  ["start", "Start", "Request/Start"],
  ["stop", "Stop", "Request/Stop"],
  ["key", "Key", "activity"],
  ["stop_key", "Stop's key", "The same"],
  ["timeout", "Timeout", "None"],
];

const shown = (setting: string | string[]): string => [setting].flat().join(", ");

/** A setting that was not edited stays as it is, even with a comma or a line break in it. */
function edited(form: HTMLFormElement, before: StatsQuery): StatsQuery {
  const data = new FormData(form);
  const text = (name: keyof StatsQuery): string | undefined => {
    const typed = (data.get(name) as string | null) ?? "";
    return typed === shown(before[name]).replace(/[\r\n]/g, "") ? undefined : typed.trim();
  };
  const list = (typed?: string): string[] | undefined =>
    typed === undefined ? typed : splitList(typed);
  const query = statsQuery({
    ...Object.fromEntries(LISTS.map((name) => [name, list(text(name)) ?? before[name]])),
    ...Object.fromEntries(TEXTS.map((name) => [name, text(name) ?? before[name]])),
  });
  const named = statsQuery({ query: before.query, top: query.top });
  const isUnchanged = FIELDS.every(([name]) => name === "top" || text(name) === undefined);
  return before.query && isUnchanged && !hasSpan(query) ? named : query;
}

function namedQueries(session?: Session): [string, StatsQuery][] {
  return (session?.status?.queries ?? []).map((name) => {
    const settings = session?.status?.query_settings.find((one) => one.name === name);
    return [name, settings ? fromNamed(settings) : statsQuery({ query: name })];
  });
}

interface Props {
  query: StatsQuery;
  session?: Session;
  /** Runs the same query again. */
  repeat: () => void;
}

export function QueryForm({ query, session, repeat }: Props): JSX.Element {
  const choices = (label: string, queries: [string, StatsQuery][]): JSX.Element => (
    <nav class="choices" aria-label={label}>
      <span class="muted">{label}</span>
      {queries.map(([title, one]) => (
        <a href={link({ own: ownOf(one) })} aria-current={isSameQuery(one, query)}>
          {title}
        </a>
      ))}
    </nav>
  );
  const field = ([name, label, placeholder]: Field): JSX.Element => (
    <label class={`setting-${name}`}>
      {label}
      <input
        name={name}
        defaultValue={shown(query[name])}
        placeholder={query.query && name !== "top" ? "Hidden" : placeholder}
        spellcheck={false}
        autocomplete="off"
      />
    </label>
  );
  const run = (submit: JSX.TargetedSubmitEvent<HTMLFormElement>): void => {
    submit.preventDefault();
    const next = edited(submit.currentTarget, query);
    if (isSameQuery(next, query)) repeat();
    else select({ own: ownOf(next) });
  };
  const named = namedQueries(session);
  return (
    <section class="card query" aria-label="Query">
      {choices("Start from", READY_MADE)}
      {named.length > 0 && choices("The session's queries", named)}
      <form onSubmit={run}>
        <div class="settings" key={JSON.stringify(query)}>
          {FIELDS.map(field)}
        </div>
        <div class="ending">
          <details open={hasSpan(query) || undefined}>
            <summary>Spans, from a start event to a stop</summary>
            <div class="settings of-span" key={JSON.stringify(query)}>
              {SPAN_FIELDS.map(field)}
            </div>
          </details>
          <button class="primary">Run</button>
        </div>
      </form>
    </section>
  );
}
