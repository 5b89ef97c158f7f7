/** Keeps a press on what it was aimed at, although the page changes under the pointer. */
import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** A touch's click comes a little after its release. */
const CLICK_DELAY_MS = 100;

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
  let first: string | undefined;
  const check = (event: MouseEvent): void => {
    const control = (event.target as Element).closest("a, button, [role=row]");
    const meaning = control
      ? JSON.stringify([control.ariaLabel ?? control.textContent, control.getAttribute("href")])
      : undefined;
    if (event.detail < 2) {
      if (event.type === "mousedown") first = meaning;
    } else if (meaning && meaning !== first) {
      event.preventDefault();
      event.stopPropagation();
    }
  };
  addEventListener("mousedown", check, { capture: true });
  addEventListener("click", check, { capture: true });
}
