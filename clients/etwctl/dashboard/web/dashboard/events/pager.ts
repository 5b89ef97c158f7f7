/** The stretch of a selection's rows that the page holds. It grows at either end, and then gives up
 * rows at the other, which the server gives again when they are wanted. */
import { ask } from "../answers";
import { Problem, type Query } from "../api";
import { timeText } from "../time";
import type { Row } from "./event";

const PAGE_ROWS = 200;
const MAX_ROWS = 2000;

export type Anchor = "start" | "end" | { at: bigint; row?: number };
export type Direction = "earlier" | "later";

/** What view_rows gives after its rows. */
interface Page {
  start: number;
  next: number;
  is_last: boolean;
}

interface Side {
  /** Where the next page begins; absent until the first has ended. */
  next?: number;
  isLast: boolean;
  /** Set while a page is on its way. */
  stop?: AbortController;
  /** That page is for `follow`. */
  isFollowing?: boolean;
  progress?: number;
}

export class Pager {
  rows: Row[] = [];
  /** The rows are still those of the question before. */
  isStale = true;
  problem?: Problem;
  /** The row that `open` was asked for, or the nearest after it. */
  target?: Row;
  earlier: Side = { isLast: false };
  later: Side = { isLast: false };
  private query: Query = {};

  constructor(private onChange: () => void) {}

  close(): void {
    this.earlier.stop?.abort();
    this.later.stop?.abort();
  }

  open(query: Query, anchor: Anchor): void {
    this.close();
    Object.assign(this, { query, isStale: true, problem: undefined, target: undefined });
    this.earlier = { isLast: anchor === "start" };
    this.later = { isLast: anchor === "end" };
    const place = typeof anchor === "string" ? {} : { at: timeText(anchor.at), row: anchor.row };
    if (anchor !== "end") void this.load("later", place, (rows) => (this.target ??= rows[0]));
    if (anchor !== "start")
      void this.load("earlier", place, (rows) => anchor === "end" && (this.target ??= rows[0]));
    this.onChange();
  }

  /** After a problem. The rows stay, unless the first page never came. */
  retry(anchor: Anchor): void {
    const hasBegun = [this.earlier, this.later].every(
      ({ next, isLast }) => isLast || next !== undefined,
    );
    if (!hasBegun) return this.open(this.query, anchor);
    this.problem = undefined;
    this.onChange();
  }

  /** `endRow` is the source's, which may have grown since the last page. */
  extend(direction: Direction, endRow: number): void {
    const { next, isLast, stop } = this[direction];
    const hasMore = !isLast || (direction === "later" && next! < endRow);
    if (next !== undefined && hasMore && !stop && !this.problem)
      void this.load(direction, { row: next });
  }

  /** Goes on to the latest rows. If there are more than a page, it leaves the rest behind. */
  follow(endRow: number): void {
    const { next, stop } = this.later;
    if (next === undefined || next >= endRow || stop || this.problem) return;
    const latest: Row[] = [];
    this.later.isFollowing = true;
    void this.request(
      "later",
      { back: true, stop: next },
      (rows) => latest.push(...rows),
      (page) => {
        this.later = { next: page.start, isLast: true };
        if (!page.is_last) {
          this.earlier.stop?.abort();
          this.earlier = { next: page.next, isLast: false };
          this.rows = [];
        }
        this.add("later", latest.reverse());
      },
    );
  }

  /** Gives up the latest rows that are on their way, which could replace those in sight. */
  stopFollowing(): void {
    const { next, isLast, stop, isFollowing } = this.later;
    if (!isFollowing) return;
    stop?.abort();
    this.later = { next, isLast };
    this.onChange();
  }

  private load(direction: Direction, place: Query, see?: (rows: Row[]) => void): Promise<void> {
    const onRows = (rows: Row[]): void => {
      see?.(rows);
      this.add(direction, direction === "later" ? rows : [...rows].reverse());
    };
    return this.request(direction, { ...place, back: direction === "earlier" }, onRows, (page) => {
      this[direction] = { next: page.next, isLast: page.is_last };
      if (!this.later.stop) this.later.next ??= page.start;
      this.add(direction, []);
    });
  }

  private async request(
    direction: Direction,
    query: Query,
    onRows: (rows: Row[]) => void,
    onPage: (page: Page) => void,
  ): Promise<void> {
    const side = this[direction];
    const { signal } = (side.stop = new AbortController());
    const onProgress = (share: number): void => {
      side.progress = share;
      this.onChange();
    };
    try {
      const all = { ...this.query, ...query, count: PAGE_ROWS };
      const page = await ask<Page, Row>("rows", all, signal, { onRows, onProgress });
      if (!signal.aborted) onPage(page);
    } catch (thrown) {
      if (signal.aborted) return;
      this.problem = Problem.from(thrown);
      side.stop = side.progress = undefined;
      this.onChange();
    }
  }

  private add(direction: Direction, rows: Row[]): void {
    const held = this.isStale ? [] : this.rows;
    const all = direction === "later" ? [...held, ...rows] : [...rows, ...held];
    const isFull = all.length > MAX_ROWS;
    this.isStale = false;
    this.rows = direction === "later" ? all.slice(-MAX_ROWS) : all.slice(0, MAX_ROWS);
    if (isFull && direction === "later") {
      this.earlier.stop?.abort();
      this.earlier = { next: this.rows[0]!.row, isLast: false };
    } else if (isFull) {
      this.later.stop?.abort();
      this.later = { next: this.rows.at(-1)!.row + 1, isLast: false };
    }
    this.onChange();
  }
}
