/** The list of screens. To add one, write a component of ScreenProps, and a row here. */
import type { ComponentType } from "preact";
import type { TraceFile } from "./api";
import { CpuView } from "./cpu";
import type { Daemon, Session } from "./daemon";
import { Events } from "./events";
import { Files } from "./files";
import { NoSession } from "./no_session";
import { Providers } from "./providers";
import type { Selection } from "./selection";
import { Sessions } from "./sessions";

export interface ScreenProps {
  /** Its `source` exists, if the screen shows the selection. Change it with select() or link(). */
  selection: Selection;
  /** That source, if it is a session. */
  session?: Session;
  /** Without identity or sessions in a dashboard of files. */
  daemon: Daemon;
  /** Asks the daemon for its state at once. */
  refresh: () => void;
  /** Empty in a dashboard of the daemon. */
  files: TraceFile[];
}

export interface Screen {
  /** As in the URL. */
  id: string;
  title: string;
  /** It is mounted only while it is shown, and afresh for each source. */
  component: ComponentType<ScreenProps>;
  /** The only kind of dashboard that has it. */
  only?: "daemon" | "files";
  /** The shell then puts the controls of the selection above it. */
  showsSelection?: boolean;
}

export const SCREENS: Screen[] = [
  {
    id: "sessions",
    title: "Sessions",
    only: "daemon",
    component: (props) =>
      props.daemon.sessions.length ? <Sessions {...props} /> : <NoSession {...props.daemon} />,
  },
  { id: "cpu", title: "CPU", component: CpuView, showsSelection: true },
  { id: "events", title: "Events", component: Events, showsSelection: true },
  {
    id: "providers",
    title: "Providers",
    only: "daemon",
    component: ({ daemon }) =>
      daemon.identity ? <Providers key={!daemon.problem} /> : <NoSession {...daemon} />,
  },
  { id: "files", title: "Files", only: "files", component: Files },
];
