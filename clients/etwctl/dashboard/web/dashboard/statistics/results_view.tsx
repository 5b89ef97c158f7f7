/** A query's results: the chart of one value, and the table of the totals or of one window. */
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { plural } from "../../shared/format";
import { Card, Empty } from "../../shared/parts";
import type { Selection } from "../selection";
import type { Source } from "../source";
import type { Range } from "../time";
import { windowText } from "./cells";
import { GroupsChart, HistogramChart } from "./charts";
import { hasSpan, type StatsQuery } from "./query";
import type { Results, ResultTable } from "./results";
import { eventsOf } from "./row_events";
import { ResultsTable } from "./table";
import { WindowsChart } from "./windows_chart";

interface Props {
  results: Results;
  /** As the form has it, without the selection. */
  query: StatsQuery;
  selection: Selection;
  source: Source;
  /** Absent for a session's present. */
  range?: Range;
  /** The results are of what is kept of a session that is not running. */
  isStopped: boolean;
}

interface ListedProps extends Props {
  listed: ResultTable;
  /** With undefined, it goes back to the latest window. */
  choose: (table?: ResultTable) => void;
  isChosen: boolean;
}

const joined = (...notes: (string | false | undefined)[]): string =>
  notes.filter(Boolean).join("; ");

function ChartCard({ results, listed, choose, source, range }: ListedProps): JSX.Element | null {
  const [name, setName] = useState("");
  const columns = listed.columns.values.filter(({ unit }) => unit !== "time");
  const column = columns.find((one) => one.name === name) ?? columns[0];
  if (!column || !results.tables.some(({ rows }) => rows.length)) return null;
  const isHistogram = column.function === "histogram";
  if (!isHistogram && !listed.from && !listed.columns.by.length) return null;
  const note = joined(
    column.unit === "percent" && "100% is one processor",
    isHistogram
      ? "of the table's groups together"
      : listed.from
        ? "click a window to list it, or drag to select a range"
        : "by group, the largest first",
    (isHistogram || !listed.from) &&
      listed.rows.some((row) => row.incomplete) &&
      "incomplete, since events are missing",
  );
  const choice = columns.length > 1 && (
    <select
      aria-label="Charted value"
      value={column.name}
      onChange={(change) => setName(change.currentTarget.value)}
    >
      {columns.map((one) => (
        <option value={one.name}>{one.name}</option>
      ))}
    </select>
  );
  return (
    <Card title={column.name} class="results-chart" note={note} actions={choice}>
      {isHistogram ? (
        <HistogramChart table={listed} column={column} />
      ) : listed.from ? (
        <WindowsChart tables={results.tables} {...{ listed, column, source, range, choose }} />
      ) : (
        <GroupsChart table={listed} column={column} />
      )}
    </Card>
  );
}

function WindowButtons({ results, listed, choose, isChosen, range }: ListedProps): JSX.Element {
  const step = (label: string, text: string, by: number): JSX.Element => {
    const next = results.tables[results.tables.indexOf(listed) + by];
    return (
      <button
        class="small"
        aria-label={label}
        aria-disabled={!next}
        onClick={() => next && choose(next)}
      >
        {text}
      </button>
    );
  };
  return (
    <>
      {!range && isChosen && (
        <button class="small" onClick={() => choose(undefined)}>
          Follow the latest
        </button>
      )}
      {step("Earlier window", "‹ Earlier", -1)}
      {step("Later window", "Later ›", 1)}
    </>
  );
}

function liveNote({ state, problem }: Results, listed: ResultTable): string {
  if (state !== "reading") return problem ? "no longer updated" : "the session has stopped";
  return listed.from ? "live" : "live, since this query began";
}

function TableCard(props: ListedProps): JSX.Element {
  const { results, listed, query, selection, range } = props;
  const givesCpu = listed.columns.values.some(({ unit }) => unit === "percent");
  const note = joined(
    listed.from && `${windowText(listed)} UTC`,
    props.isStopped && "of the events kept, since the session is not running",
    !range && liveNote(results, listed),
    !!listed.omitted_groups && `${plural(listed.omitted_groups, "more group")} not listed`,
    givesCpu && "100% is one processor",
  );
  return (
    <Card
      title={listed.from ? "Window" : "Totals"}
      class="results"
      note={note}
      actions={listed.from && <WindowButtons {...props} />}
    >
      {listed.rows.length ? (
        <ResultsTable
          table={listed}
          eventsOf={(row) => eventsOf(row, listed, query, selection)}
          linkText={hasSpan(query) ? "Stops" : "Events"}
        />
      ) : (
        <Empty title={givesCpu ? "Nothing in the selection has CPU time" : "No event matches"} />
      )}
    </Card>
  );
}

/** A trace's table begins at its first window with a row, and a session's follows the latest. */
export function ResultsView(props: Props): JSX.Element | null {
  const { tables } = props.results;
  const [from, setFrom] = useState<string>();
  const chosen = tables.find((table) => from !== undefined && table.from === from);
  const usual = props.range ? (tables.find(({ rows }) => rows.length) ?? tables[0]) : tables.at(-1);
  const listed = chosen ?? usual;
  if (!listed) return null;
  const all = {
    ...props,
    listed,
    isChosen: !!chosen,
    choose: (table?: ResultTable) => setFrom(table?.from),
  };
  return (
    <>
      <ChartCard {...all} />
      <TableCard {...all} />
    </>
  );
}
