/** Keeps a press on what it was aimed at, although the page changes under the pointer. */
import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** A touch's click comes a little after its release. */
const CLICK_DELAY_MS = 100;
/** Taps that are further apart may be meant for neighbours, though they count as a double tap. */
const SAME_PLACE_PX = 8;

/** Gives the value as it was when `hold` was called, until the pointer's button has been released
 * and its click handled. */
export function useHeldWhilePressed<T>(latest: T): [value: T, hold: () => void] {
  const [held, setHeld] = useState<T>();
  const timer = useRef<number>();
  const hold = (): void => {
    const pressed = new AbortController();
    const release = (): void => {
      pressed.abort();
      timer.current = setTimeout(() => setHeld(undefined), CLICK_DELAY_MS);
    };
    for (const name of ["pointerup", "pointercancel", "contextmenu", "blur"])
      addEventListener(name, release, { signal: pressed.signal });
    clearTimeout(timer.current);
    setHeld(held ?? latest);
  };
  return [held ?? latest, hold];
}

/** An element loses the focus when its row is moved. */
export function useKeptFocus(): void {
  const focused = document.activeElement;
  useLayoutEffect(() => {
    if (document.activeElement === document.body && focused instanceof HTMLElement)
      focused.focus({ preventScroll: true });
  });
}

/** Ignores the second click of a double click if the first has put another control in its place,
 * or has changed what the control does. */
export function ignoreStrayClicks(): void {
  let first: { meaning?: string; x: number; y: number } = { x: NaN, y: NaN };
  const check = (event: MouseEvent): void => {
    const { target, detail: clicks, type, x, y } = event;
    const control = (target as Element).closest("a, button, [role=row]");
    const meaning = control
      ? JSON.stringify([control.ariaLabel ?? control.textContent, control.getAttribute("href")])
      : undefined;
    const isRepeated = clicks > 1 && Math.hypot(x - first.x, y - first.y) <= SAME_PLACE_PX;
    if (!isRepeated) {
      if (type === "mousedown") first = { meaning, x, y };
    } else if (meaning && meaning !== first.meaning) {
      event.preventDefault();
      event.stopPropagation();
    }
  };
  addEventListener("mousedown", check, { capture: true });
  addEventListener("click", check, { capture: true });
}
