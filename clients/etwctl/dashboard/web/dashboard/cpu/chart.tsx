/** CPU use by process over time, as stacked columns. */
import type { JSX } from "preact";
import { compact, filesText, percent } from "../../shared/format";
import { cssColour } from "../../shared/theme";
import {
  AXIS_PX,
  drawAxis,
  drawGaps,
  gapsLabel,
  hatching,
  isInGap,
  roundStep,
  type Pen,
  type Scale,
} from "../plot/scale";
import { TimeCanvas, type Point } from "../plot/time_canvas";
import { select } from "../selection";
import type { Source } from "../source";
import { clockText, digitsFor, instant, plus, type Range } from "../time";
import { hasSeveralFiles, OTHERS, type Cpu, type Palette } from "./data";

export const GUTTER_PX = 52;
const HEIGHT_PX = 200;
const BOTTOM_PX = HEIGHT_PX - 6;
const UNKNOWN = "Not known";

export interface PictureProps {
  cpu: Cpu;
  palette: Palette;
  source: Source;
  range: Range;
}

/** In processors, or in samples a second. */
interface Series {
  label: string;
  colour: string;
  rates: number[];
}

function seriesOf({ cpu, palette }: PictureProps): { known: Series[]; unknown: number[] } {
  const spanNs = Number(instant(cpu.until) - instant(cpu.from));
  const perNs = cpu.unit === "samples" ? 1e9 : 1;
  const rates = (amounts: number[] = []): number[] =>
    amounts.map(
      (amount, i) => (amount * perNs) / Math.min(spanNs - i * cpu.column_ns, cpu.column_ns),
    );
  const namesFiles = hasSeveralFiles(cpu);
  const known = cpu.charted.map((one, i) => ({
    label: [one.process, one.pid, namesFiles && one.file && `in ${filesText(one)}`]
      .filter(Boolean)
      .join(" "),
    colour: palette.colour(one),
    rates: rates(cpu.chart.processes[i]),
  }));
  if (cpu.chart.others.some(Boolean))
    known.push({ label: "Others", colour: OTHERS, rates: rates(cpu.chart.others) });
  return { known, unknown: rates(cpu.chart.unknown) };
}

function drawValueAxis(
  pen: Pen,
  scale: Scale,
  top: number,
  format: (rate: number) => string,
): void {
  const step = roundStep(top / 5);
  pen.textAlign = "right";
  for (let i = 0; i * step <= top; i++) {
    const y = Math.round(BOTTOM_PX - ((BOTTOM_PX - AXIS_PX) * i * step) / top);
    pen.fillStyle = cssColour("--line");
    pen.fillRect(scale.left, y, scale.right - scale.left, 1);
    pen.fillStyle = cssColour("--muted");
    pen.fillText(format(i * step), scale.left - 8, y);
  }
  pen.textAlign = "left";
}

export function Chart(props: PictureProps): JSX.Element {
  const { cpu, source, range } = props;
  const { known, unknown } = seriesOf(props);
  const origin = instant(cpu.from);
  const isSampled = cpu.unit === "samples";
  const totals = unknown.map((_, i) => known.reduce((sum, { rates }) => sum + rates[i]!, 0));
  const top = Math.max(...totals) * 1.08 || 1;
  const columnAt = (scale: Scale, x: number): number =>
    Math.floor(Number(scale.timeAt(x) - origin) / cpu.column_ns);

  const draw = (pen: Pen, scale: Scale, pointed?: Point): void => {
    const x = scale.from(origin);
    const y = (rate: number): number => BOTTOM_PX - (BOTTOM_PX - AXIS_PX) * Math.min(rate / top, 1);
    const column = (i: number, low: number, high: number): [number, number, number, number] => {
      const left = Math.round(x(i * cpu.column_ns));
      return [left, y(high), Math.round(x((i + 1) * cpu.column_ns)) - left, y(low) - y(high)];
    };
    drawAxis(pen, scale, BOTTOM_PX);
    drawValueAxis(
      pen,
      scale,
      top,
      isSampled ? compact : (rate) => `${Number((100 * rate).toPrecision(3))}%`,
    );
    const reached = unknown.map(() => 0);
    const stack = (rates: number[], style: string | CanvasPattern): void => {
      pen.beginPath();
      rates.forEach(
        (rate, i) => rate && pen.rect(...column(i, reached[i]!, (reached[i]! += rate))),
      );
      pen.fillStyle = style;
      pen.fill();
    };
    for (const { colour, rates } of known) stack(rates, cssColour(colour));
    stack(unknown, hatching(pen, OTHERS));
    drawGaps(pen, scale, cpu, AXIS_PX, BOTTOM_PX);
    if (!pointed || pointed.x < scale.left) return;
    pen.fillStyle = `${cssColour("--text")}30`;
    pen.fillRect(...column(columnAt(scale, pointed.x), 0, top));
  };

  const describe = (scale: Scale, { x }: Point): JSX.Element | undefined => {
    const i = columnAt(scale, x);
    if (!(i in totals)) return undefined;
    const inGap = isInGap(scale, cpu, x);
    const all = [...known, { label: UNKNOWN, colour: "", rates: unknown }];
    const rows = all.filter(({ rates }) => rates[i]).reverse();
    return (
      <>
        <strong>{clockText(plus(origin, i * cpu.column_ns), digitsFor(cpu.column_ns))}</strong>
        {inGap && <div class="bad">Events were lost here</div>}
        {rows.map(({ label, colour, rates }) => (
          <div class="line">
            <Swatch colour={colour} /> <bdi>{label}</bdi>
            <span>{isSampled ? `${compact(rates[i]!)}/s` : percent(rates[i]!)}</span>
          </div>
        ))}
        {!rows.length && !inGap && <div class="muted">{isSampled ? "No samples" : "Idle"}</div>}
      </>
    );
  };
  return (
    <div class="padded">
      <TimeCanvas
        label={`CPU by process over time${gapsLabel(cpu)}`}
        {...{ source, range, draw, describe }}
        height={HEIGHT_PX}
        gutter={GUTTER_PX}
        pick={(scale, { x }) => select({ screen: "events", at: scale.timeAt(x) })}
      />
      <ul class="legend" aria-label="Legend">
        {[...known, ...(unknown.some(Boolean) ? [{ label: UNKNOWN, colour: "" }] : [])].map(
          ({ label, colour }) => (
            <li>
              <Swatch colour={colour} />
              <bdi>{label}</bdi>
            </li>
          ),
        )}
      </ul>
    </div>
  );
}

/** With no colour, it is hatched. */
export function Swatch({ colour }: { colour: string }): JSX.Element {
  return colour ? (
    <span class="swatch" style={{ background: `var(${colour})` }} />
  ) : (
    <span class="swatch hatched" />
  );
}
