/** The Statistics screen: any query of `etwctl stats`, on the selection. */
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { count } from "../../shared/format";
import { Empty, Notice } from "../../shared/parts";
import { NO_SERVER } from "../api";
import type { SourceScreenProps } from "../screens";
import { filterOf, sessionOf } from "../selection";
import type { Source } from "../source";
import { NOT_RUNNING, useAnswerTo } from "./answer";
import { CopyQuery } from "./copy";
import { QueryForm } from "./form";
import { queryOf } from "./query";
import { MAX_WINDOWS, type Results } from "./results";
import { ResultsView } from "./results_view";
import "./statistics.css";

function Notices({ results, source }: { results: Results; source: Source }): JSX.Element {
  const { problem, notices, state } = results;
  /* The shell says what is missing, and that a session is not running. */
  const said = (source.missing?.items ?? []).map(({ text }) => text);
  const isNew = (notice: string): boolean =>
    !said.some((text) => notice.includes(text)) &&
    !notice.includes(NOT_RUNNING) &&
    !notice.startsWith("the dashboard has ");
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
  const [round, setRound] = useState(0);
  const repeat = (): void => setRound(round + 1);
  const { results, parameters, run, range, isStopped } = useAnswerTo(
    query,
    { ...props, selection },
    round,
  );
  const isLive = !range && !!sessionOf(selection);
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
      <div
        class="stack answer"
        aria-busy={isWaiting && !(isLive && (isStopped || results.tables.length))}
      >
        <ResultsView
          key={JSON.stringify(parameters)}
          {...{ results, query, selection, source, range, isStopped }}
        />
        {!results.tables.length && !results.problem && (
          <Empty
            title={
              isStopped && isLive
                ? "The session is not running"
                : !isWaiting
                  ? "No result"
                  : isLive
                    ? "Waiting for the first result…"
                    : "Counting…"
            }
          />
        )}
      </div>
      {!results.problem && <CopyQuery {...props} selection={selection} query={run} />}
    </>
  );
}
