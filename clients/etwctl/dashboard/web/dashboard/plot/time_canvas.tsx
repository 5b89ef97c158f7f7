/** A picture of a range of time. Dragging on it selects a range, and the keys and the wheel zoom and
 * move that. */
import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useTheme } from "../../shared/theme";
import { useWidth } from "../../shared/width";
import { select } from "../selection";
import type { Source } from "../source";
import type { Range } from "../time";
import { move, zoom } from "./navigation";
import { Scale, type Pen } from "./scale";

const LEAST_DRAG_PX = 4;
const KEYS = "+ and − zoom, ← and → move, 0 shows all";

export interface Point {
  x: number;
  y: number;
}

interface Props {
  label: string;
  source: Source;
  /** What it draws. */
  range: Range;
  /** What zooming and moving start from, if that is something else. */
  selected?: Range;
  height: number;
  /** The room for labels on the left. */
  gutter?: number;
  draw: (pen: Pen, scale: Scale, pointed?: Point) => void;
  describe?: (scale: Scale, point: Point) => ComponentChildren;
  /** For a click, or Enter. */
  pick?: (scale: Scale, point: Point) => void;
  /** The middles of the lanes that ↑ and ↓ go through. */
  lanes?: number[];
}

function paint(canvas: HTMLCanvasElement, width: number, height: number): Pen | null {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  if (pen) {
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
    pen.textBaseline = "middle";
  }
  return pen;
}

export function TimeCanvas(props: Props): JSX.Element {
  const { label, source, range, height, gutter = 0, lanes = [height / 2] } = props;
  const frame = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const width = useWidth(frame);
  const scale = new Scale(range, gutter, Math.max(width, gutter + 1));
  const [point, setPoint] = useState<Point & { byKey?: boolean }>();
  /* A session's picture moves on under the pointer, so a drag holds the time at which it began. */
  const [drag, setDrag] = useState<{ x: number; time: bigint }>();
  const isDragging = drag && point && Math.abs(point.x - drag.x) >= LEAST_DRAG_PX;
  useTheme();
  useLayoutEffect(() => {
    const pen = width && canvas.current && paint(canvas.current, width, height);
    if (pen) props.draw(pen, scale, isDragging ? undefined : point);
  });

  const selected = props.selected ?? range;
  const stepLane = (step: number): void => {
    const at = lanes.indexOf(point?.y ?? NaN);
    const y = lanes.at(at < 0 ? Math.min(step, 0) : (at + step) % lanes.length) ?? 0;
    setPoint({ x: (scale.left + scale.right) / 2, y, byKey: true });
  };
  const keys: Record<string, () => void> = {
    "+": () => zoom(source, selected, 0.5),
    "=": () => zoom(source, selected, 0.5),
    "-": () => zoom(source, selected, 2),
    "0": () => select({ range: undefined }),
    ArrowLeft: () => move(source, selected, -0.1),
    ArrowRight: () => move(source, selected, 0.1),
    ArrowUp: () => stepLane(-1),
    ArrowDown: () => stepLane(1),
    Enter: () => point && props.pick?.(scale, point),
  };
  const onKeyDown = (key: KeyboardEvent): void => {
    if (!keys[key.key] || key.ctrlKey || key.metaKey || key.altKey) return;
    key.preventDefault();
    keys[key.key]?.();
  };
  const onWheel = (wheel: WheelEvent): void => {
    const zooms = wheel.ctrlKey || wheel.metaKey;
    if (!zooms && Math.abs(wheel.deltaX) <= Math.abs(wheel.deltaY)) return;
    wheel.preventDefault();
    const share = props.selected ? 0.5 : scale.shareAt(wheel.offsetX);
    if (zooms) zoom(source, selected, 2 ** (wheel.deltaY / 240), share);
    else move(source, selected, wheel.deltaX / width);
  };
  const onPointerDown = ({ button, pointerId, offsetX }: PointerEvent): void => {
    if (button !== 0) return;
    canvas.current?.setPointerCapture(pointerId);
    setDrag({ x: offsetX, time: scale.timeAt(offsetX) });
  };
  const onPointerUp = ({ offsetX: x, offsetY: y }: PointerEvent): void => {
    setDrag(undefined);
    if (!drag) return;
    const time = scale.timeAt(x);
    const [from, until] = drag.time < time ? [drag.time, time] : [time, drag.time];
    if (Math.abs(x - drag.x) >= LEAST_DRAG_PX && from < until) select({ range: { from, until } });
    else if (x >= gutter) props.pick?.(scale, { x, y });
  };

  const ends = isDragging && [scale.from(drag.time)(0), scale.from(scale.timeAt(point.x))(0)];
  const tip = point && !isDragging && point.x >= gutter && props.describe?.(scale, point);
  return (
    <div class="plot" ref={frame}>
      <canvas
        ref={canvas}
        style={{ height }}
        tabIndex={0}
        role="application"
        aria-label={`${label}. ${KEYS}${props.describe ? ", ↑ and ↓ describe the middle" : ""}`}
        onKeyDown={onKeyDown}
        onWheel={onWheel}
        onPointerDown={onPointerDown}
        onPointerMove={({ offsetX: x, offsetY: y }) => setPoint({ x, y })}
        onPointerUp={onPointerUp}
        onPointerCancel={() => setDrag(undefined)}
        onPointerLeave={() => setPoint(undefined)}
        onBlur={() => setPoint(undefined)}
      />
      {ends && (
        <div class="brush" style={{ left: Math.min(...ends), right: width - Math.max(...ends) }} />
      )}
      <div aria-live={point?.byKey ? "polite" : "off"}>
        {tip && (
          <div
            class="tip"
            style={{
              top: point.y + 14,
              ...(point.x < width / 2 ? { left: point.x + 12 } : { right: width - point.x + 12 }),
            }}
          >
            {tip}
          </div>
        )}
      </div>
    </div>
  );
}
