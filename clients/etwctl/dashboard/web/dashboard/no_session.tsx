import type { JSX } from "preact";
import { Empty } from "../shared/parts";
import type { Daemon } from "./daemon";

/** In place of a screen that needs the daemon, or a session, and has none. */
export function NoSession({ identity, sessions, problem }: Daemon): JSX.Element | null {
  if (!identity) {
    return problem ? (
      <Empty title="No daemon">
        Start etwd, or look at a trace without it: <code>etwctl dashboard FILE</code>.
      </Empty>
    ) : null;
  }
  if (identity.administrator) {
    return (
      <Empty title="The daemon has no sessions">
        Add one to its configuration and run <code>etwctl reload</code>. Providers has YAML to copy.
      </Empty>
    );
  }
  return (
    <Empty
      title={
        sessions.length ? "You may not subscribe to any session" : "No session is granted to you"
      }
    >
      An administrator can add an access rule for {identity.user}. <code>etwctl whoami</code> lists
      your rights.
    </Empty>
  );
}
