/** The strip above the screens: all of the source's events over time, those that match, and the
 * range. */
import type { JSX } from "preact";
import { useRef } from "preact/hooks";
import { count, plural } from "../shared/format";
import { Notice } from "../shared/parts";
import { cssColour } from "../shared/theme";
import { useWidth } from "../shared/width";
import { useAnswer, type Columns } from "./answers";
import { Progress } from "./pending";
import { AXIS_PX, drawAxis, drawGaps, gapsLabel, type Pen, type Scale } from "./plot/scale";
import { TimeCanvas } from "./plot/time_canvas";
import { filtersOf, rangeQuery, select, type Selection } from "./selection";
import { isUnwatched, versionOf, type Source } from "./source";
import { instant, lengthOf, timeText } from "./time";

const HEIGHT_PX = 54;
const COLUMN_PX = 4;

interface Counts extends Columns {
  all: number[];
  /** Absent without a filter. */
  matched?: number[];
  /** Those that match and are in the range. */
  selected: number;
  warning?: string;
}

/** Each series has its own scale, so that rare matches show. */
function drawCounts(
  pen: Pen,
  scale: Scale,
  counts: Counts,
  values: number[],
  colour: string,
): void {
  const [x, most] = [scale.from(instant(counts.from)), Math.max(...values)];
  pen.fillStyle = cssColour(colour);
  values.forEach((value, i) => {
    const [left, right] = [x(i * counts.column_ns), x((i + 1) * counts.column_ns)].map(Math.round);
    const height = value && Math.max(((HEIGHT_PX - AXIS_PX) * value) / most, 2);
    pen.fillRect(left!, HEIGHT_PX - height, Math.max(right! - left! - 1, 1), height);
  });
}

function drawSelection(pen: Pen, scale: Scale, { range, at }: Selection): void {
  const accent = cssColour("--accent");
  if (range) {
    const x = scale.from(range.from);
    const left = Math.min(x(0), scale.right - 2);
    const right = Math.max(x(lengthOf(range)), left + 2);
    pen.fillStyle = cssColour("--card");
    pen.globalAlpha = 0.6;
    pen.fillRect(0, AXIS_PX, left, HEIGHT_PX);
    pen.fillRect(right, AXIS_PX, scale.right, HEIGHT_PX);
    pen.globalAlpha = 1;
    pen.strokeStyle = accent;
    pen.lineWidth = 1.5;
    pen.strokeRect(left + 0.75, AXIS_PX - 1, right - left - 1.5, HEIGHT_PX - AXIS_PX);
  }
  pen.fillStyle = cssColour("--text");
  if (at !== undefined) pen.fillRect(scale.from(at)(0) - 1, AXIS_PX - 3, 2, HEIGHT_PX);
}

function caption({ all, selected }: Counts): string {
  const total = all.reduce((sum, one) => sum + one, 0);
  return `${selected === total ? "" : `${count(selected)} of `}${plural(total, "event")}`;
}

export function Overview({
  selection,
  source,
}: {
  selection: Selection;
  source: Source;
}): JSX.Element {
  const frame = useRef<HTMLDivElement>(null);
  const columns = Math.ceil(useWidth(frame) / COLUMN_PX);
  const query = {
    source: source.name,
    ...rangeQuery(selection.range),
    where: filtersOf(selection),
  };
  const { answer, isStale, progress, problem } = useAnswer<Counts>(
    "overview",
    columns ? { ...query, columns } : undefined,
    versionOf(source),
  );
  const draw = (pen: Pen, scale: Scale): void => {
    drawAxis(pen, scale, HEIGHT_PX);
    if (answer) {
      const matched = isStale ? undefined : answer.matched;
      drawCounts(pen, scale, answer, answer.all, query.where.length ? "--faint" : "--overview");
      if (matched) drawCounts(pen, scale, answer, matched, "--accent");
      drawGaps(pen, scale, answer, AXIS_PX, HEIGHT_PX);
    }
    drawSelection(pen, scale, selection);
  };
  const goTo = (scale: Scale, { x }: { x: number }): void => {
    const [at, { range }] = [scale.timeAt(x), selection];
    const isInside = !range || (range.from <= at && at < range.until);
    select({ screen: "events", range: isInside ? range : undefined, at });
  };
  return (
    <>
      <div class="overview">
        <div class="caption" role="status">
          {source.is_reading && !source.isSession ? (
            <Progress share={source.percent_read / 100} label="Reading" />
          ) : isStale && progress !== undefined ? (
            <Progress share={progress} label="Counting" />
          ) : (
            <strong>
              {isUnwatched(source, selection.range)
                ? source.isSession
                  ? "Not watched"
                  : "Outside the trace"
                : answer && !isStale && caption(answer)}
            </strong>
          )}
          <span class="muted">
            {source.extent && `${timeText(source.extent.from).slice(0, 10)}, times in UTC`}
          </span>
        </div>
        <div ref={frame}>
          {source.extent && (
            <TimeCanvas
              label={`All events over time${gapsLabel(answer)}`}
              source={source}
              range={source.extent}
              selected={selection.range ?? source.extent}
              height={HEIGHT_PX}
              draw={draw}
              pick={goTo}
            />
          )}
        </div>
      </div>
      {problem?.status === "INVALID_ARGUMENT" && (
        <Notice tone="bad">
          <span class="mono verbatim">{problem.message}</span>
        </Notice>
      )}
      {answer?.warning && !isStale && (source.isSession || !source.is_reading) && (
        <Notice tone="warn">{answer.warning}</Notice>
      )}
    </>
  );
}
