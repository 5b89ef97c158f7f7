import type { JSX } from "preact";
import { useState } from "preact/hooks";

/** Copies `text`, and says how that went until the text changes. */
export function CopyButton({ label, text }: { label: string; text: string }): JSX.Element {
  const [last, setLast] = useState<{ text: string; outcome: string }>();
  const write = async (): Promise<void> => navigator.clipboard.writeText(text);
  const copy = (): void =>
    void write().then(
      () => setLast({ text, outcome: "Copied" }),
      () => setLast({ text, outcome: "The browser refused; select the text" }),
    );
  return (
    <button aria-live="polite" onClick={copy}>
      {last?.text === text ? last.outcome : label}
    </button>
  );
}
