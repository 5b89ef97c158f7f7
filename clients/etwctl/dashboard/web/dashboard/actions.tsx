/** Buttons that ask the daemon to do something, and the one notice of how the last of them went. */
import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { Notice } from "../shared/parts";
import "./actions.css";
import { Problem } from "./api";

const SUCCESS_SHOWN_MS = 10_000;

export interface Action {
  /** Says all that it does, such as "Start game". No two of a screen share one. */
  label: string;
  /** On the button. */
  text: string;
  /** It may give a sentence on what it has done. */
  run: () => Promise<string | void>;
  /** Why it cannot be done now. The button keeps its place and the focus, so that a second click or
   * key press cannot land on another. */
  obstacle?: string | false;
}

export interface Outcome {
  label: string;
  message: string;
  hasFailed: boolean;
}

export interface Actions {
  button: (action: Action) => JSX.Element;
  outcome?: Outcome;
  dismiss: () => void;
}

/** `refresh` is called after each. */
export function useActions(refresh: () => void): Actions {
  const [outcome, setOutcome] = useState<Outcome>();
  const dismiss = (): void => setOutcome(undefined);
  const running = useRef(new Set<string>()).current;
  const [, setRunningCount] = useState(0);
  const perform = async ({ label, run }: Action): Promise<void> => {
    setOutcome(undefined);
    setRunningCount(running.add(label).size);
    try {
      const message = await run();
      if (message) setOutcome({ label, message, hasFailed: false });
    } catch (thrown) {
      setOutcome({ label, message: Problem.from(thrown).message, hasFailed: true });
    }
    running.delete(label);
    setRunningCount(running.size);
    refresh();
  };
  const button = (action: Action): JSX.Element => (
    <button
      class="small"
      aria-label={action.label}
      aria-busy={running.has(action.label)}
      aria-disabled={!!action.obstacle}
      title={action.obstacle || undefined}
      onClick={({ detail: clicks }) => {
        if (clicks < 2 && !action.obstacle && !running.has(action.label)) void perform(action);
      }}
    >
      {action.text}
    </button>
  );
  useEffect(() => {
    const timer = outcome?.hasFailed === false ? setTimeout(dismiss, SUCCESS_SHOWN_MS) : 0;
    return () => clearTimeout(timer);
  }, [outcome]);
  return { button, outcome, dismiss };
}

/** It stays at the foot of the window, so it is seen from any row, and moves no button. */
export function OutcomeNotice({ outcome, dismiss }: Actions): JSX.Element {
  return (
    <div class="outcome">
      {outcome && (
        <Notice tone={outcome.hasFailed ? "bad" : "good"}>
          <span>
            {outcome.hasFailed ? `${outcome.label}: ${outcome.message}` : outcome.message}
          </span>
          <button class="link" onClick={dismiss}>
            Dismiss
          </button>
        </Notice>
      )}
    </div>
  );
}
