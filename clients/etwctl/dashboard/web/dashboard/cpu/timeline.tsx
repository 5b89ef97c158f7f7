/** Which thread ran on which processor. At any zoom, the server sends about one bar a column. */
import type { JSX } from "preact";
import { count, duration } from "../../shared/format";
import { cssColour } from "../../shared/theme";
import {
  AXIS_PX,
  drawAxis,
  drawGaps,
  gapsLabel,
  hatching,
  isInGap,
  type Pen,
  type Scale,
} from "../plot/scale";
import { TimeCanvas, type Point } from "../plot/time_canvas";
import { NO_PROCESS, select } from "../selection";
import { instant, plus } from "../time";
import { GUTTER_PX, type PictureProps } from "./chart";
import {
  OTHERS,
  selecting,
  threadName,
  type Bar,
  type Thread,
  type Timeline as Tracks,
} from "./data";

const LANES_PX = 160; // that a few processors share
const NAMED_BAR_PX = 36;
const REACH_PX = 3; // within which the pointer finds a thin bar
const LABEL_COLOUR = "#0b0e14";

type Place = (ns: number) => number;

function nearest(bars: Bar[], place: Place, x: number): Bar | undefined {
  const distance = ([from, until]: Bar): number => Math.max(place(from) - x, x - place(until), 0);
  const near = bars.filter((bar) => distance(bar) <= REACH_PX);
  return near.sort((a, b) => distance(a) - distance(b))[0];
}

function barText([, , busyNs, , unknownNs, slices]: Bar, thread?: Thread): string {
  const unknown = unknownNs ? `${duration(unknownNs)} is not known, or is hidden` : "";
  if (!thread) return unknown;
  const who = `${thread.process} ${thread.pid ?? ""}, thread ${threadName(thread)}`;
  const ran =
    slices === 1
      ? `${who}, ran for ${duration(busyNs)}`
      : `${count(slices)} slices, ${duration(busyNs)} in all; the longest is ${who}`;
  return unknown ? `${ran}; ${unknown}` : ran;
}

export function Timeline(props: PictureProps & { timeline: Tracks }): JSX.Element {
  const { cpu, timeline, palette, source, range } = props;
  const origin = instant(cpu.from);
  const threads = new Map(timeline.threads.map((thread) => [thread.owner, thread]));
  const tracks = [...timeline.tracks].sort((a, b) => a.cpu - b.cpu);
  const lanePx = Math.max(Math.min(Math.floor(LANES_PX / tracks.length), 34), 15);
  const height = AXIS_PX + tracks.length * lanePx;
  const pointedAt = (scale: Scale, { x, y }: Point) => {
    const track = tracks[Math.floor((y - AXIS_PX) / lanePx)];
    const bar = track && nearest(track.bars, scale.from(origin), x);
    return { track, bar, thread: bar && threads.get(bar[6]) };
  };

  const draw = (pen: Pen, scale: Scale, pointed?: Point): void => {
    const [place, fullPx] = [scale.from(origin), lanePx - 3];
    const unknown = new Path2D(); // each fill with a pattern is slow
    const colours = new Map(
      [OTHERS, "--faint", ...cpu.charted.map((one) => palette.colour(one))].map((name) => [
        name,
        cssColour(name),
      ]),
    );
    const marked = pointed && pointedAt(scale, pointed).bar;
    /* The heights of a bar's parts are their shares of its time. */
    const drawBar = (bar: Bar, top: number): void => {
      const [from, until, busyNs, selectedNs, unknownNs, slices, owner] = bar;
      const [left, exactPx] = [place(from), place(until) - place(from)];
      if (!exactPx) return;
      const width = exactPx > 4 && busyNs ? exactPx - 1 : Math.max(exactPx, 1);
      const part = (ns: number): number => ns && Math.max((fullPx * ns) / (until - from), 2);
      const thread = threads.get(owner);
      if (unknownNs) unknown.rect(left, top, width, part(unknownNs));
      pen.fillStyle = colours.get("--faint")!;
      pen.fillRect(left, top + fullPx, width, busyNs > selectedNs ? -part(busyNs) : 0);
      pen.fillStyle = colours.get(thread ? palette.colour(thread) : OTHERS)!;
      pen.fillRect(left, top + fullPx, width, -part(selectedNs));
      if (bar === marked) pen.strokeRect(left, top, width, fullPx);
      if (width < NAMED_BAR_PX || slices !== 1 || !thread) return;
      const names = [`${thread.process} · ${thread.thread ?? thread.tid}`, thread.process];
      const fitting = names.find((name) => pen.measureText(name).width < width - 6);
      pen.fillStyle = selectedNs ? LABEL_COLOUR : cssColour("--muted");
      if (fitting) pen.fillText(fitting, left + 4, top + fullPx / 2 + 0.5);
    };
    tracks.forEach(({ cpu: number }, lane) => {
      const top = AXIS_PX + lane * lanePx;
      pen.fillStyle = cssColour("--hover");
      pen.fillRect(scale.left, top, scale.right - scale.left, fullPx);
      pen.fillStyle = cssColour("--muted");
      pen.fillText(`CPU ${number}`, 0, top + fullPx / 2);
    });
    drawAxis(pen, scale, height - 3);
    pen.strokeStyle = cssColour("--text");
    tracks.forEach(({ bars }, lane) =>
      bars.forEach((bar) => drawBar(bar, AXIS_PX + lane * lanePx)),
    );
    pen.fillStyle = hatching(pen, OTHERS);
    pen.fill(unknown);
    drawGaps(pen, scale, cpu, AXIS_PX, height - 3);
  };

  const describe = (scale: Scale, point: Point): JSX.Element | undefined => {
    const { track, bar, thread } = pointedAt(scale, point);
    return (
      track && (
        <>
          CPU {track.cpu}: <bdi>{bar ? barText(bar, thread) : "idle"}</bdi>
          {isInGap(scale, cpu, point.x) && <div class="bad">Events were lost here</div>}
        </>
      )
    );
  };
  const pick = (scale: Scale, point: Point): void => {
    const { bar, thread } = pointedAt(scale, point);
    const at = bar && thread ? plus(origin, bar[7]) : scale.timeAt(point.x);
    select({ screen: "events", at, ...(thread && { ...NO_PROCESS, ...selecting(thread) }) });
  };
  return (
    <div class="timeline padded">
      <TimeCanvas
        label={`Which thread ran on which processor${gapsLabel(cpu)}`}
        {...{ source, range, height, draw, describe, pick }}
        gutter={GUTTER_PX}
        lanes={tracks.map((_, lane) => AXIS_PX + (lane + 0.5) * lanePx)}
      />
    </div>
  );
}
