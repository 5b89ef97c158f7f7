/** The small pieces that every page is laid out with. */
import type { ComponentChildren, JSX } from "preact";

export type Tone = "good" | "warn" | "bad" | "muted";

interface CardProps {
  title: string;
  note?: ComponentChildren;
  actions?: ComponentChildren;
  class?: string;
  children: ComponentChildren;
}

export function Card(props: CardProps): JSX.Element {
  return (
    <section class={`card ${props.class ?? ""}`} aria-label={props.title}>
      <header>
        <h2>{props.title}</h2>
        {props.note && <span class="muted">{props.note}</span>}
        {props.actions && <div class="actions">{props.actions}</div>}
      </header>
      {props.children}
    </section>
  );
}

/** Why there is nothing to show, and what to do about it. */
export function Empty(props: { title: string; children?: ComponentChildren }): JSX.Element {
  return (
    <p class="empty">
      <strong>{props.title}</strong>
      {props.children}
    </p>
  );
}

export function Notice(props: { tone?: Tone; children: ComponentChildren }): JSX.Element {
  return (
    <p class={`notice ${props.tone ?? ""}`} role={props.tone === "bad" ? "alert" : "status"}>
      {props.children}
    </p>
  );
}

export interface Figure {
  label: string;
  value: string;
  /** What the value is of. */
  note?: string;
  tone?: Tone;
}

/** A row of headline numbers. */
export function Figures({ figures }: { figures: Figure[] }): JSX.Element {
  return (
    <dl class="figures">
      {figures.map(({ label, value, note, tone }) => (
        <div class="card" key={label}>
          <dt>{label}</dt>
          <dd class={tone}>{value}</dd>
          {note && <dd class="note">{note}</dd>}
        </div>
      ))}
    </dl>
  );
}
