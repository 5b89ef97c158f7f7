/** The flame graph's call tree: its layout, its search, and moving about in it. */
import type { Code, Flame } from "./data";

const MIN_SHARE = 0.002; // of the width; a narrower frame shows once it is zoomed to

export interface Frame extends Pick<Code, "module" | "source"> {
  id: number;
  name: string;
  samples: number;
  depth: number;
  parent?: Frame;
  children: Frame[];
}

export interface Box {
  frame: Frame;
  left: number;
  width: number;
}

export function buildTree({ samples, frames: written }: Flame): Frame {
  const root: Frame = { id: -1, name: "All processes", samples, depth: 0, children: [] };
  const frames: Frame[] = [];
  for (const [id, { parent: index, ...rest }] of written.entries()) {
    const parent = frames[index ?? -1] ?? root;
    const frame = { ...rest, id, depth: parent.depth + 1, parent, children: [] };
    frames.push(frame);
    parent.children.push(frame);
  }
  for (const frame of [root, ...frames]) frame.children.sort((a, b) => b.samples - a.samples);
  return root;
}

const keyOf = ({ name, module, source }: Frame): string => `${source} ${module}!${name}`;

/** Names a frame, so that a zoom outlasts a new tree. Siblings with the same name go by their order. */
export function pathOf(frame?: Frame): string[] {
  const path = [];
  for (; frame?.parent; frame = frame.parent) {
    const key = keyOf(frame);
    const twins = frame.parent.children.filter((one) => keyOf(one) === key);
    path.push(`${twins.indexOf(frame)} ${key}`);
  }
  return path.reverse();
}

/** The frame at that path, or the nearest caller that the tree has. */
export function follow(root: Frame, path: string[]): Frame {
  let frame = root;
  for (const step of path) {
    const key = step.slice(step.indexOf(" ") + 1);
    const next = frame.children.filter((one) => keyOf(one) === key)[parseInt(step)];
    if (!next) break;
    frame = next;
  }
  return frame;
}

/** The callers of `zoomed`, then itself and what it calls, row by row. */
export function layOut(zoomed: Frame): Box[] {
  const boxes: Box[] = [{ frame: zoomed, left: 0, width: 1 }];
  for (const box of boxes) {
    let left = box.left;
    for (const frame of box.frame.children) {
      const width = frame.samples / zoomed.samples;
      if (width >= MIN_SHARE) boxes.push({ frame, left, width });
      left += width;
    }
  }
  for (let frame = zoomed.parent; frame; frame = frame.parent)
    boxes.unshift({ frame, left: 0, width: 1 });
  return boxes;
}

/** `search` is in lower case. */
export function matches(frame: Frame, search: string): boolean {
  const text = frame.source && frame.module ? `${frame.module}!${frame.name}` : frame.name;
  return frame.depth > 0 && text.toLowerCase().includes(search);
}

/** The matches that are not inside another, so that no sample counts twice; the widest first. */
export function outermostMatches(root: Frame, search: string): Frame[] {
  const found: Frame[] = [];
  const pending = search ? [root] : [];
  for (const frame of pending)
    if (matches(frame, search)) found.push(frame);
    else pending.push(...frame.children);
  return found.sort((a, b) => b.samples - a.samples);
}

/** Where an arrow key leads from `frame`, among the frames that are drawn. */
export function neighbour(boxes: Box[], frame: Frame, key: string): Frame | undefined {
  const drawn = boxes.map((box) => box.frame);
  if (key === "ArrowUp") return frame.parent;
  if (key === "ArrowDown") return drawn.find((one) => one.parent === frame);
  const beside = drawn[drawn.indexOf(frame) + (key === "ArrowLeft" ? -1 : 1)];
  return beside?.depth === frame.depth ? beside : undefined;
}
