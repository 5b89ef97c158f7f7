/** The top bar, what is said on every screen, and the screen that the URL names. */
import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { Missing, type Gap, type MissingItem } from "../shared/missing";
import { Empty, Notice } from "../shared/parts";
import { ThemeButton } from "../shared/theme";
import { windowText, type TimeWindow } from "../shared/window";
import { NO_SERVER, useLostContact, type Problem, type TraceFile } from "./api";
import { useDaemon, type Session } from "./daemon";
import { NoSession } from "./no_session";
import { Overview } from "./overview";
import { ScreenMissing, withItems } from "./screen_missing";
import { SCREENS, type Screen, type ScreenProps } from "./screens";
import { hasBadRange, link, select, sessionOf, sessionSource, useSelection } from "./selection";
import { SelectionBar } from "./selection_bar";
import { SnapshotCause } from "./snapshot_cause";
import { useSavedSnapshot } from "./snapshots";
import { unwatchedItems, useSource, useSourceList, type Opened, type Source } from "./source";
import { SourceState } from "./source_state";
import { instant } from "./time";

function goneText({ status, message }: Problem): string {
  const meanwhile = "What is shown is from before, and the page keeps trying";
  if (status === NO_SERVER)
    return `the program etwctl dashboard has ended, or the tunnel to it is down. ${meanwhile}`;
  if (status === "UNAUTHENTICATED")
    return "the program etwctl dashboard has a new token. Open the URL that it printed";
  return `the daemon does not answer: ${message}. ${meanwhile}`;
}

function usualSource(files: TraceFile[], sessions: Session[]): string {
  const session = sessions.find(({ status }) => status?.state === "running") ?? sessions[0];
  return files.length ? "machine:1" : session ? sessionSource(session.name) : "";
}

/** A trace with nothing for the CPU screen opens on its events. */
function usualScreen(hasFiles: boolean, source?: Source): string {
  return !hasFiles
    ? "sessions"
    : source?.has_cpu === false && !source.is_reading
      ? "events"
      : "cpu";
}

const goToGap = (gap: Gap): void =>
  select({ screen: "events", range: undefined, at: instant(gap.from) });

function Body({
  screen,
  opened,
  ...props
}: ScreenProps & { screen: Screen; opened: Opened }): JSX.Element {
  const { source, problem } = opened;
  if (!screen.showsSelection) return <screen.component {...props} />;
  if (!props.selection.source) return <NoSession {...props.daemon} />;
  if (problem && problem.status !== NO_SERVER && (!source || problem.status === "NOT_FOUND"))
    return <Empty title="This source cannot be shown">{problem.message}</Empty>;
  if (!source) return <Empty title={problem ? "Nothing can be shown" : ""} />;
  if (source.failure && !source.end_row) return <Empty title="This source has no events to show" />;
  return <screen.component key={source.name} {...props} source={source} />;
}

export function Shell({ files, window }: { files: TraceFile[]; window?: TimeWindow }): JSX.Element {
  const kind = files.length ? "files" : "daemon";
  const [daemon, refresh] = useDaemon(kind === "daemon");
  const gone = useLostContact() ?? daemon.problem;
  const listed = useSourceList();
  const asked = useSelection();
  const [screenItems, setScreenItems] = useState<MissingItem[]>([]);
  const screens = SCREENS.filter(({ only = kind }) => only === kind);
  const askedScreen = screens.find(({ id }) => id === asked.screen);
  const sessions = daemon.sessions.filter(({ allow }) => allow.includes("subscribe"));
  const name = asked.source || usualSource(files, sessions);
  const session = sessions.find((one) => one.name === sessionOf({ source: name }));

  /* Opening a session may start it, so that waits for a screen that shows it, and for its rights. */
  const wanted = useRef<string>();
  const isKnown = daemon.identity || daemon.problem;
  if (kind === "files" || (askedScreen?.showsSelection && isKnown)) wanted.current = name;
  const polled = useSource(name && wanted.current === name ? name : undefined, session);
  const opened = useSavedSnapshot(name, polled);
  const { source } = opened;
  const screen =
    askedScreen ?? screens.find(({ id }) => id === usualScreen(kind === "files", source))!;
  const selection = { ...asked, screen: screen.id, source: name };
  const showsSource = !!screen.showsSelection && !!name;
  useEffect(() => {
    if (showsSource) select({ source: name }, { replace: true });
  }, [showsSource, name, asked.source]);
  useEffect(() => void (document.title = `${screen.title} – etwd`), [screen]);
  return (
    <>
      <header class="bar">
        <h1>etwd</h1>
        <nav aria-label="Screens">
          {screens.map(({ id, title }) => (
            <a href={link({ screen: id })} aria-current={id === screen.id && "page"}>
              {title}
            </a>
          ))}
        </nav>
        {daemon.identity && (
          <span class="muted" title="The dashboard has this user's rights">
            {daemon.identity.user}
          </span>
        )}
        <ThemeButton />
      </header>
      <main class={gone && "is-old"}>
        {showsSource && (
          <div class="card selector">
            <SelectionBar {...{ selection, source, sessions, listed }} />
            {source && <Overview key={source.name} selection={selection} source={source} />}
          </div>
        )}
        {showsSource && <SnapshotCause listed={listed.find((one) => one.name === name)} />}
        <Missing
          missing={withItems(showsSource || kind === "files" ? source?.missing : undefined, [
            ...(showsSource && source ? unwatchedItems(source, selection.range) : []),
            ...screenItems,
          ])}
          gone={gone && goneText(gone)}
          limit={3}
          onGap={goToGap}
        />
        {showsSource && hasBadRange(selection) && (
          <Notice tone="warn">
            The link's range is ignored: it needs a “from” and a later “until”, each such as
            2026-03-01T09:30:00Z.
          </Notice>
        )}
        {window && <Notice>This dashboard is of the time {windowText(window)}.</Notice>}
        {showsSource && source && !gone && (
          <SourceState source={source} session={session} again={opened.again} />
        )}
        <div class="view stack">
          <ScreenMissing.Provider value={setScreenItems}>
            <Body {...{ screen, opened, selection, session, daemon, refresh, files, listed }} />
          </ScreenMissing.Provider>
        </div>
      </main>
    </>
  );
}
