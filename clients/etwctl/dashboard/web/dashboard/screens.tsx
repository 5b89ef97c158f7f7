/** The list of screens. To add one, write a component of ScreenProps, and a row here. */
import type { ComponentType } from "preact";
import type { TraceFile } from "./api";
import { CpuScreen } from "./cpu/screen";
import type { Daemon, Session } from "./daemon";
import { EventsScreen } from "./events/screen";
import { Files } from "./files";
import { FlameScreen } from "./flame";
import { NoSession } from "./no_session";
import { Providers } from "./providers";
import type { Selection } from "./selection";
import { Sessions } from "./sessions";
import type { ListedSource, Source } from "./source";
import { StatisticsScreen } from "./statistics/screen";
import { Triggers } from "./triggers";

export interface ScreenProps {
  /** Change it with select() or link(). */
  selection: Selection;
  /** Its source, if it is a session. */
  session?: Session;
  /** Without identity or sessions in a dashboard of files. */
  daemon: Daemon;
  /** Asks the daemon for its state at once. */
  refresh: () => void;
  /** Empty in a dashboard of the daemon. */
  files: TraceFile[];
  /** The machines and the snapshots. */
  listed: ListedSource[];
}

export interface SourceScreenProps extends ScreenProps {
  source: Source;
}

/** A screen is mounted only while it is shown. One that shows the selection has its controls above
 * it, and is mounted afresh for each source. */
export type Screen = {
  /** As in the URL. */
  id: string;
  title: string;
  /** The only kind of dashboard that has it. */
  only?: "daemon" | "files";
} & (
  | { showsSelection?: false; component: ComponentType<ScreenProps> }
  | {
      showsSelection: true;
      component: ComponentType<SourceScreenProps> | ComponentType<ScreenProps>;
    }
);

export const SCREENS: Screen[] = [
  {
    id: "sessions",
    title: "Sessions",
    only: "daemon",
    component: (props) =>
      props.daemon.sessions.length ? <Sessions {...props} /> : <NoSession {...props.daemon} />,
  },
  { id: "cpu", title: "CPU", component: CpuScreen, showsSelection: true },
  { id: "events", title: "Events", component: EventsScreen, showsSelection: true },
  { id: "flame", title: "Flame graph", component: FlameScreen, showsSelection: true },
  { id: "statistics", title: "Statistics", component: StatisticsScreen, showsSelection: true },
  {
    id: "triggers",
    title: "Triggers",
    only: "daemon",
    component: (props) =>
      props.daemon.sessions.length ? <Triggers {...props} /> : <NoSession {...props.daemon} />,
  },
  {
    id: "providers",
    title: "Providers",
    only: "daemon",
    component: ({ daemon }) =>
      daemon.identity ? <Providers key={!daemon.problem} /> : <NoSession {...daemon} />,
  },
  { id: "files", title: "Files", only: "files", component: Files },
];
