import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { count, percent, plural } from "../shared/format";
import { Card } from "../shared/parts";
import { seriesColour } from "../shared/theme";
import { CodeName } from "./code";
import { Absent, Footnote, LeftOut } from "./common";
import type { Flame, Profile } from "./data";
import "./profile.css";
import {
  type Box,
  buildTree,
  type Frame,
  follow,
  layOut,
  matches,
  neighbour,
  outermostMatches,
  pathOf,
} from "./flame_tree";

const ROW_PIXELS = 20;
const CALLERS_IN_VIEW = 3; // above a frame that has been zoomed to
const MIN_LABELLED_SHARE = 0.025;
const CHARACTERS_ACROSS = 180; // about, at the page's full width

/** Each module keeps one colour, and so does each namespace of code that is in no module. */
function colourOf({ name, module, source, depth }: Frame): string {
  if (depth < 2 || (!source && /^(\(|0x)/.test(name))) return "--series-other";
  const owner = module ?? (source ? name.replace(/\..*/, "") : name.replace(/\+0x[0-9a-f]+$/, ""));
  const letters = [...owner.toLowerCase()];
  return seriesColour(letters.reduce((sum, c) => (sum * 31 + c.charCodeAt(0)) % 65521, 0));
}

/** A function's name that is too long loses its namespaces, since its end is what differs. */
function labelOf({ frame: { name, source }, width }: Box): string {
  if (width <= MIN_LABELLED_SHARE) return "";
  const mark = source === "exports" ? "≈" : "";
  const room = width * CHARACTERS_ACROSS;
  if (!source || name.length <= room) return mark + name;
  const starts = [...name.replace(/[<([`].*/, "").matchAll(/(?:::|\.)(?=.)/g)];
  const rests = starts.map((separator) => name.slice(separator.index + separator[0].length));
  const rest = rests.find((text) => text.length < room) ?? rests.at(-1);
  return mark + (rest ?? name);
}

function Pointed({ frame, whole }: { frame: Frame; whole: number }): JSX.Element {
  const { name, module, source, samples } = frame;
  return (
    <p class="pointed">
      <span class="mono">
        <CodeName code={{ function: name, module: source && module, source }} />
      </span>{" "}
      <span class="muted">
        {plural(samples, "sample")}, {percent(samples / whole)} of those that are not idle
      </span>
    </p>
  );
}

interface GraphProps {
  root: Frame;
  zoomed: Frame;
  zoom: (frame: Frame) => void;
  search: string;
}

function Graph({ root, zoomed, zoom, search }: GraphProps): JSX.Element {
  const [pointed, setPointed] = useState<Frame>();
  const view = useRef<HTMLDivElement>(null);
  const boxes = useMemo(() => layOut(zoomed), [zoomed]);
  const focusOn = (frame?: Frame): void =>
    view.current?.querySelector<HTMLElement>(`[data-id="${frame?.id}"]`)?.focus();
  useLayoutEffect(() => setPointed(undefined), [zoomed]);
  useLayoutEffect(() => {
    view.current?.scrollTo({ top: (zoomed.depth - CALLERS_IN_VIEW) * ROW_PIXELS });
  }, [JSON.stringify(pathOf(zoomed))]);
  const drawn = useMemo(() => {
    const rows = boxes.reduce((most, box) => Math.max(most, box.frame.depth + 1), 0);
    const button = (box: Box): JSX.Element => {
      const { frame, left, width } = box;
      const move = (event: KeyboardEvent): void => {
        if (!event.key.startsWith("Arrow") || event.altKey) return;
        event.preventDefault();
        focusOn(neighbour(boxes, frame, event.key));
      };
      const idle = frame.depth < zoomed.depth ? "caller" : "";
      return (
        <button
          key={frame.id}
          data-id={frame.id}
          class={!search ? idle : matches(frame, search) ? "match" : "dim"}
          tabIndex={frame === zoomed ? 0 : -1}
          aria-label={`${frame.name}, ${plural(frame.samples, "sample")}`}
          style={{
            left: `${100 * left}%`,
            width: `${100 * width}%`,
            top: frame.depth * ROW_PIXELS,
            "--colour": `var(${colourOf(frame)})`,
          }}
          onClick={() => zoom(frame)}
          onKeyDown={move}
          onMouseMove={() => setPointed(frame)}
          onFocus={() => setPointed(frame)}
        >
          {labelOf(box)}
        </button>
      );
    };
    return <div style={{ height: rows * ROW_PIXELS }}>{boxes.map(button)}</div>;
  }, [boxes, search]);
  return (
    <>
      <div
        class="flame"
        ref={view}
        onMouseLeave={() => setPointed(undefined)}
        onKeyDown={(event) => event.key === "Escape" && zoom(root)}
      >
        {drawn}
      </div>
      <Pointed frame={pointed ?? zoomed} whole={root.samples} />
    </>
  );
}

function Limits({ flame }: { flame: Flame }): JSX.Element {
  return (
    <>
      <LeftOut rows={flame.left_out} what="narrow frames, whose samples stay in their callers" />
      {flame.shortened > 0 && (
        <Footnote>The tree was full, so {count(flame.shortened)} stacks are cut short.</Footnote>
      )}
      {flame.frames.some((frame) => frame.source === "exports") && (
        <Footnote>
          ≈ marks the nearest exported function, which may not be the one that ran.
        </Footnote>
      )}
    </>
  );
}

/** What the user has chosen in a flame graph. */
export interface FlameView {
  detail: keyof Profile["flame"];
  search: string;
  /** Of the frame that it is zoomed to. */
  path: string[];
}

export function FlameGraph({ flame }: Profile): JSX.Element {
  const [view, setView] = useState<FlameView>({ detail: "functions", search: "", path: [] });
  const change = (part: Partial<FlameView>): void => setView({ ...view, ...part });
  return <ControlledFlameGraph flames={flame} view={view} change={change} />;
}

export function ControlledFlameGraph(props: {
  flames: Profile["flame"];
  view: FlameView;
  change: (part: Partial<FlameView>) => void;
}): JSX.Element {
  const { flames, view, change } = props;
  const { detail, path } = view;
  const search = view.search.toLowerCase();
  const zoom = (frame?: Frame): void => change({ path: pathOf(frame) });
  const flame = flames[detail];
  const root = useMemo(() => buildTree(flame), [flame]);
  const found = useMemo(() => outermostMatches(root, search), [root, search]);
  if (!flame.samples)
    return <Absent title="Flame graph" what="samples" groups="stacks: [profile]" />;
  const zoomed = follow(root, path);
  const matched = found.reduce((sum, frame) => sum + frame.samples, 0);
  const stepThroughMatches = (event: KeyboardEvent): void => {
    if (event.key !== "Enter") return;
    const at = found.indexOf(zoomed);
    zoom(found.at((event.shiftKey ? Math.max(at, 0) - 1 : at + 1) % found.length) ?? zoomed);
  };
  const actions = (
    <>
      {zoomed !== root && (
        <button class="quiet" onClick={() => zoom(root)}>
          Reset zoom
        </button>
      )}
      <input
        type="search"
        placeholder="Search"
        aria-label="Search frames"
        value={view.search}
        onInput={(event) => change({ search: event.currentTarget.value })}
        onKeyDown={stepThroughMatches}
      />
      <select
        aria-label="Detail"
        value={detail}
        onChange={(event) =>
          change({ detail: event.currentTarget.value as typeof detail, path: [] })
        }
      >
        <option value="functions">By function</option>
        <option value="modules">By module</option>
        <option value="addresses">By address</option>
      </select>
    </>
  );
  const atLeast = flame.left_out || flame.shortened ? "at least " : "";
  const note = (
    <span role="status">
      {!search
        ? "Callers are above. Click, or use the arrows and Enter, to zoom; Esc goes back."
        : matched
          ? `Matches are in ${atLeast}${plural(matched, "sample")}, ${percent(matched / flame.samples)} of all. Enter zooms to the next.`
          : "No frame matches."}
    </span>
  );
  return (
    <Card title="Flame graph" note={note} actions={actions}>
      <Graph root={root} zoomed={zoomed} zoom={zoom} search={search} />
      <Limits flame={flame} />
    </Card>
  );
}
