/** Light and dark. Colours are the variables of theme.css; canvases read them with `cssColour`. */
import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import "./theme.css";

export const SERIES_COLOURS = 10; // --series-0 and on

type Theme = "light" | "dark";
const CHANGED = "themechange";
const STORED = "etwd-theme";
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function apply(theme: Theme): void {
  document.documentElement.dataset.theme = theme;
  dispatchEvent(new Event(CHANGED));
}

const ofSystem = (): Theme => (prefersDark.matches ? "dark" : "light");

/** A browser may refuse storage, and a choice then lasts as long as the page. */
function withStorage<T>(use: (storage: Storage) => T): T | undefined {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

/** Choosing the system's theme goes back to following the system. */
function choose(theme: Theme): void {
  withStorage((all) =>
    theme === ofSystem() ? all.removeItem(STORED) : all.setItem(STORED, theme),
  );
  apply(theme);
}

function applyUsual(): void {
  const chosen = withStorage((all) => all.getItem(STORED));
  apply(chosen === "dark" || chosen === "light" ? chosen : ofSystem());
}
prefersDark.addEventListener("change", applyUsual);
applyUsual();

/** The present theme. The component renders again when it changes. */
export function useTheme(): Theme {
  const read = (): Theme => document.documentElement.dataset.theme as Theme;
  const [theme, setTheme] = useState(read);
  useEffect(() => {
    const update = (): void => setTheme(read());
    addEventListener(CHANGED, update);
    return () => removeEventListener(CHANGED, update);
  }, []);
  return theme;
}

export function ThemeButton(): JSX.Element {
  const other = useTheme() === "dark" ? "light" : "dark";
  return (
    <button class="quiet" aria-label={`Use the ${other} theme`} onClick={() => choose(other)}>
      {other === "dark" ? "Dark theme" : "Light theme"}
    </button>
  );
}

/** The value of a variable such as "--accent". */
export function cssColour(variable: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(variable).trim();
}

/** The variable for the series with that number. */
export function seriesColour(index: number): string {
  return `--series-${index % SERIES_COLOURS}`;
}
