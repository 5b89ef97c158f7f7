/** The one statement of what is missing, for every screen and for the report. Its words come from
 * clients/analysis/missing.c, so that etwctl's commands say the same. */
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Exact } from "./exact";
import { count, dateAndTime, duration, plural } from "./format";
import "./missing.css";
import { Notice, type Tone } from "./parts";
import { type Column, numberColumn, Table, textColumn } from "./table";

const KINDS = {
  gone: ["Disconnected", "bad"],
  gaps: ["Lost", "bad"],
  cut: ["Cut off", "bad"],
  overlap: ["Counted twice", "bad"],
  unwatched: ["Not watched", "warn"],
  hidden: ["Hidden", "warn"],
  filtered: ["Filtered", "warn"],
  switches: ["CPU time", "warn"],
  undecoded: ["Not decoded", "muted"],
  unknown: ["Not known", "muted"],
  warning: ["Warning", "muted"],
} satisfies Record<string, [label: string, Tone]>;

export interface MissingItem {
  kind: keyof typeof KINDS;
  /** A sentence with no full stop. So is `advice`. */
  text: string;
  advice?: string;
  file?: string;
}

export interface Gap {
  from: string;
  until: string;
  stage: string;
  /** Absent if it is not known. */
  events?: Exact;
  buffers: Exact;
  file?: string;
  session?: string;
  /** Why nothing was being read. */
  cause?: string;
}

/** What missing_write gives. */
export interface MissingFacts {
  /** The gravest first. */
  items: MissingItem[];
  gaps: { rows: Gap[]; left_out: number; lost_events: Exact; lost_buffers: Exact };
}

interface Props {
  /** Absent while it is not known yet. */
  missing?: MissingFacts;
  /** Set by the page: a sentence on a server that has gone. It comes first. */
  gone?: string;
  /** How many items show before "Show all". */
  limit?: number;
  /** Says so if nothing is missing. Otherwise nothing is drawn then. */
  confirms?: boolean;
  /** Makes each gap's time a button, to go there. */
  onGap?: (gap: Gap) => void;
}

/** Whether events were left out on purpose, so that their absence proves nothing. */
export function isPartial(missing?: MissingFacts): boolean {
  return !!missing?.items.some(({ kind }) => kind === "hidden" || kind === "filtered");
}

/** A file's name keeps its letter case. */
function sentence(text: string, file?: string): string {
  const isWord = !file && /^[a-z]+[ ,]/.test(text);
  return `${isWord ? text.charAt(0).toUpperCase() + text.slice(1) : text.replace(/\.$/, "")}.`;
}

const nanoseconds = (time: string): bigint =>
  BigInt(Date.parse(`${time.slice(0, 19)}Z`)) * 1000000n + BigInt(time.slice(20, 29));

const STAGES: Record<string, string> = {
  source: "Lost at the source",
  daemon: "Lost in the daemon",
  subscriber: "Lost in this reader's queue",
};

function gapColumns(rows: Gap[], onGap?: Props["onGap"]): Column<Gap>[] {
  const from = (gap: Gap): JSX.Element | string =>
    onGap ? (
      <button class="link" onClick={() => onGap(gap)}>
        {dateAndTime(gap.from)}
      </button>
    ) : (
      dateAndTime(gap.from)
    );
  const place = (gap: Gap): string => gap.file ?? gap.session ?? "";
  return [
    { title: "From (UTC)", cell: from, sort: (gap) => gap.from },
    textColumn("Until", (gap) => dateAndTime(gap.until)),
    numberColumn(
      "Length",
      (gap) => Number(nanoseconds(gap.until) - nanoseconds(gap.from)),
      duration,
    ),
    ...(rows.some(place)
      ? [textColumn(rows.some((gap) => gap.file) ? "File" : "Session", place)]
      : []),
    textColumn("Why", (gap) =>
      gap.cause ? sentence(gap.cause).slice(0, -1) : (STAGES[gap.stage] ?? gap.stage),
    ),
    { title: "Events", kind: "number", cell: (gap) => count(gap.events ?? "unknown") },
    numberColumn("Buffers", (gap) => gap.buffers),
  ];
}

function Gaps({ gaps, onGap }: Pick<MissingFacts, "gaps"> & Pick<Props, "onGap">): JSX.Element {
  const { rows, left_out } = gaps;
  const total = rows.length + left_out;
  return (
    <details>
      <summary>{left_out ? `${rows.length} of ${plural(total, "gap")}` : "Each gap"}</summary>
      <Table label="Gaps" columns={gapColumns(rows, onGap)} rows={rows} limit={10} />
    </details>
  );
}

export function Missing({ missing, gone, limit = 6, confirms, onGap }: Props): JSX.Element | null {
  const [showsAll, setShowsAll] = useState(false);
  const items: MissingItem[] = [
    ...(gone ? [{ kind: "gone" as const, text: gone.replace(/\.$/, "") }] : []),
    ...(missing?.items ?? []),
  ];
  const [gravest] = items;
  if (!gravest)
    return confirms && missing ? <Notice tone="good">Nothing is missing.</Notice> : null;
  const shown = showsAll || items.length <= limit + 1 ? items : items.slice(0, limit);
  const isLoss =
    !missing || missing.gaps.left_out > 0 || missing.gaps.rows.some((gap) => !gap.cause);
  return (
    <section class="missing" data-tone={KINDS[gravest.kind][1]} aria-label="What is missing">
      <ul>
        {shown.map(({ kind, text, advice, file }) => (
          <li data-kind={kind} role={kind === "gone" ? "alert" : undefined}>
            <span class={`badge ${KINDS[kind][1]}`}>
              {kind === "gaps" && !isLoss ? "Gap" : KINDS[kind][0]}
            </span>
            <div>
              <bdi>{sentence(text, file)}</bdi>{" "}
              {advice && <span class="muted">{sentence(advice)}</span>}
              {kind === "gaps" && missing && <Gaps gaps={missing.gaps} onGap={onGap} />}
            </div>
          </li>
        ))}
      </ul>
      {shown.length < items.length && (
        <button class="link" onClick={() => setShowsAll(true)}>
          Show all {count(items.length)}
        </button>
      )}
    </section>
  );
}
