/** Maps time to a canvas, and draws what every picture of time has. */
import { cssColour } from "../../shared/theme";
import type { Columns } from "../answers";
import { clockText, digitsFor, instant, lengthOf, plus, type Range } from "../time";

export const AXIS_PX = 20;
const LABEL_CHARACTER_PX = 7;
const LABEL_SPACE_PX = 44;
const LEAST_GAP_PX = 3;
const NAMED_GAP_PX = 34;
const HATCH_PX = 6;
const MINUTES_AND_UP = [1, 2, 5, 10, 30, 60, 120, 360, 720, 1440].map((minutes) => minutes * 60e9);

export type Pen = CanvasRenderingContext2D;

export class Scale {
  readonly spanNs: number;

  constructor(
    readonly range: Range,
    readonly left: number,
    readonly right: number,
  ) {
    this.spanNs = lengthOf(range);
  }

  /** How far through the range a point is, from 0 to 1. */
  shareAt(x: number): number {
    return Math.max(Math.min((x - this.left) / (this.right - this.left), 1), 0);
  }

  timeAt(x: number): bigint {
    return plus(this.range.from, this.shareAt(x) * this.spanNs);
  }

  /** Places the offsets from `origin`, at the edge if they are beyond it. */
  from(origin: bigint): (ns: number) => number {
    const shift = Number(origin - this.range.from);
    const width = this.right - this.left;
    return (ns) => this.left + Math.max(Math.min((ns + shift) / this.spanNs, 1), 0) * width;
  }
}

/** The least of 1, 2 and 5 times a power of ten that is at least `least`. */
export function roundStep(least: number): number {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((n) => n * power).find((step) => step >= least) ?? least;
}

function tickStepNs({ spanNs, left, right }: Scale): number {
  const characters = 9 + digitsFor(spanNs / 10);
  const labelPx = characters * LABEL_CHARACTER_PX + LABEL_SPACE_PX;
  const least = Math.max((spanNs * labelPx) / (right - left), 1);
  if (least <= 10e9) return roundStep(least);
  return [30e9, ...MINUTES_AND_UP].find((ns) => ns >= least) ?? roundStep(least / 864e11) * 864e11;
}

/** Times of day along the top, with their lines down to `bottom`. */
export function drawAxis(pen: Pen, scale: Scale, bottom: number): void {
  const stepNs = tickStepNs(scale);
  const step = BigInt(Math.round(stepNs));
  const [x, line, muted] = [
    scale.from(scale.range.from),
    cssColour("--line"),
    cssColour("--muted"),
  ];
  const { from, until } = scale.range;
  for (let time = ((from + step - 1n) / step) * step; time < until; time += step) {
    const [at, text] = [Math.round(x(Number(time - from))), clockText(time, digitsFor(stepNs))];
    pen.fillStyle = line;
    pen.fillRect(at, 3, 1, bottom - 3);
    pen.fillStyle = muted;
    if (at + 5 + pen.measureText(text).width < scale.right) pen.fillText(text, at + 5, 9);
  }
}

/** Slanting lines in a colour of the theme: the mark of time that is not known. */
export function hatching(pen: Pen, variable: string): CanvasPattern | string {
  const size = Math.round(HATCH_PX * devicePixelRatio);
  const tile = Object.assign(document.createElement("canvas"), { width: size, height: size });
  const inner = tile.getContext("2d");
  if (inner) {
    inner.strokeStyle = cssColour(variable);
    inner.lineWidth = devicePixelRatio;
    for (const shift of [-size, 0, size]) {
      inner.moveTo(shift, size);
      inner.lineTo(shift + size, 0);
    }
    inner.stroke();
  }
  const pattern = pen.createPattern(tile, "repeat");
  pattern?.setTransform(new DOMMatrix().scale(1 / devicePixelRatio));
  return pattern ?? cssColour(variable);
}

function gapSpans(scale: Scale, { from, gaps }: Columns): [left: number, right: number][] {
  const x = scale.from(instant(from));
  const offset = Number(instant(from) - scale.range.from);
  return gaps
    .filter(([start, end]) => end + offset >= 0 && start + offset <= scale.spanNs)
    .map(([start, end]) => {
      const left = Math.min(x(start), scale.right - LEAST_GAP_PX);
      return [left, Math.max(x(end), left + LEAST_GAP_PX)];
    });
}

export function isInGap(scale: Scale, columns: Columns, x: number): boolean {
  return gapSpans(scale, columns).some(([left, right]) => left <= x && x <= right);
}

/** Over what has been drawn, since a gap may be of only one processor. */
export function drawGaps(
  pen: Pen,
  scale: Scale,
  columns: Columns,
  top: number,
  bottom: number,
): void {
  const [lines, colour] = [hatching(pen, "--bad"), cssColour("--bad")];
  for (const [left, right] of gapSpans(scale, columns)) {
    pen.globalAlpha = 0.45;
    pen.fillStyle = lines;
    pen.fillRect(left, top, right - left, bottom - top);
    pen.globalAlpha = 1;
    pen.fillStyle = colour;
    pen.fillRect(left, top, right - left, 2);
    if (right - left < NAMED_GAP_PX) continue;
    pen.fillRect(left, top, NAMED_GAP_PX - 6, 14);
    pen.fillStyle = cssColour("--card");
    pen.fillText("Gap", left + 4, top + 7.5);
  }
}

/** For a reader who cannot see the picture. */
export function gapsLabel(columns?: Columns): string {
  const count = columns?.gaps.length;
  return count ? `, with ${count === 1 ? "a gap" : `${count} gaps`}` : "";
}
