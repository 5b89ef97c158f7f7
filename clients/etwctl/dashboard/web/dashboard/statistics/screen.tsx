/** The Statistics screen: any query of `etwctl stats`, on the selection. */
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { count } from "../../shared/format";
import { Empty, Notice } from "../../shared/parts";
import { NO_SERVER } from "../api";
import type { SourceScreenProps } from "../screens";
import { filterOf, sessionOf, statsSourceQuery } from "../selection";
import { outlastsRuns, PRESENT_S, versionOf, type Source } from "../source";
import { lengthOf } from "../time";
import { CopyQuery } from "./copy";
import { QueryForm } from "./form";
import { AUTO, narrowed, parametersOf, queryOf } from "./query";
import { MAX_WINDOWS, useResults, type Results } from "./results";
import { ResultsView } from "./results_view";
import "./statistics.css";

/** The groups that are asked for, unless the query has a `top`. */
const USUAL_TOP = 1000;
const USUAL_TOP_OF_A_WINDOW = 100;

function Notices({ results, source }: { results: Results; source: Source }): JSX.Element {
  const { problem, notices, state } = results;
  /* The shell says what is missing, and that a session is not running. */
  const said = (source.missing?.items ?? []).map(({ text }) => text);
  const isNew = (notice: string): boolean =>
    !said.some((text) => notice.includes(text)) && !notice.includes("session is not running");
  return (
    <>
      {problem && problem.status !== NO_SERVER && <Notice tone="bad">{problem.message}</Notice>}
      {notices.filter(isNew).map((notice) => (
        <Notice tone="warn">{notice}</Notice>
      ))}
      {state === "cut" && (
        <Notice tone="warn">
          Only the first {count(MAX_WINDOWS)} windows are shown. Make them longer, or select a
          shorter range.
        </Notice>
      )}
    </>
  );
}

export function StatisticsScreen(props: SourceScreenProps): JSX.Element {
  const { source, session } = props;
  const query = queryOf(props.selection);
  const selection = query.query ? { ...props.selection, range: undefined } : props.selection;
  const isLive = !!sessionOf(selection) && !selection.range;
  const range = isLive ? undefined : (selection.range ?? source.extent);
  const run = narrowed(query, selection, range && lengthOf(range));
  const awaitsExtent = !isLive && !selection.range && source.is_reading && query.every === AUTO;
  const parameters = {
    ...parametersOf(run, run.every || run.query ? USUAL_TOP_OF_A_WINDOW : USUAL_TOP),
    ...statsSourceQuery(selection),
    since: isLive && run.every && session?.status?.history?.span_ms ? `${PRESENT_S}s` : undefined,
  };
  const [round, setRound] = useState(0);
  const repeat = (): void => setRound(round + 1);
  /* A session's range is counted again until the dashboard has read past it. */
  const version = source.isSession && range ? versionOf(source, range) : "";
  const results = useResults(
    awaitsExtent ? undefined : parameters,
    isLive && outlastsRuns(session),
    `${round} ${version}`,
  );
  const isWaiting = results.state === "reading";
  return (
    <>
      <QueryForm query={query} session={session} repeat={repeat} />
      {query.query && (
        <Notice>
          Access rules hide the settings of this query, so it runs only as it is
          {props.selection.range || filterOf(selection) ? ": live, and without the selection" : ""}.
        </Notice>
      )}
      <Notices results={results} source={source} />
      <div class="stack answer" aria-busy={isWaiting && !(isLive && results.tables.length)}>
        <ResultsView
          key={JSON.stringify(parameters)}
          {...{ results, query, selection, source, range }}
        />
        {!results.tables.length && !results.problem && (
          <Empty
            title={
              !isWaiting ? "No result" : isLive ? "Waiting for the first result…" : "Counting…"
            }
          />
        )}
      </div>
      {!results.problem && <CopyQuery {...props} selection={selection} query={run} />}
    </>
  );
}
