/** The top bar, what is said on every screen, and the screen that the URL names. */
import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import { Empty, Notice } from "../shared/parts";
import { ThemeButton } from "../shared/theme";
import { NO_SERVER, useLostContact, type Problem, type TraceFile } from "./api";
import { useDaemon } from "./daemon";
import { NoSession } from "./no_session";
import { SCREENS } from "./screens";
import { link, select, sessionOf, sessionSource, useSelection } from "./selection";

function problemText({ status, message }: Problem): string {
  if (status === NO_SERVER)
    return "Disconnected: etwctl dashboard has ended, or the tunnel to it is down. Trying again.";
  if (status === "UNAUTHENTICATED")
    return "Disconnected: etwctl dashboard has a new token. Open the URL that it printed.";
  return `Disconnected from the daemon, and trying again: ${message}`;
}

export function Shell({ files }: { files: TraceFile[] }): JSX.Element {
  const kind = files.length ? "files" : "daemon";
  const [daemon, refresh] = useDaemon(kind === "daemon");
  const problem = useLostContact() ?? daemon.problem;
  const asked = useSelection();
  const screens = SCREENS.filter(({ only = kind }) => only === kind);
  const screen = screens.find(({ id }) => id === asked.screen) ?? screens[0]!;
  const sessions = daemon.sessions.filter(({ allow }) => allow.includes("subscribe"));
  const usual = sessions.find(({ status }) => status?.state === "running") ?? sessions[0];
  const source =
    asked.source || (files.length ? "machine:1" : usual ? sessionSource(usual.name) : "");
  const selection = { ...asked, screen: screen.id, source };
  const session = sessions.find(({ name }) => name === sessionOf(selection));
  useEffect(() => {
    if (screen.showsSelection && source) select({ source }, { replace: true });
  }, [screen, source, asked.source]);
  const props = { selection, session, daemon, refresh, files };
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
        {session && screen.showsSelection && (
          <select
            aria-label="Source"
            value={source}
            onChange={(change) => select({ source: change.currentTarget.value })}
          >
            {sessions.map(({ name }) => (
              <option value={sessionSource(name)}>{name}</option>
            ))}
          </select>
        )}
        {daemon.identity && (
          <span class="muted" title="The dashboard has this user's rights">
            {daemon.identity.user}
          </span>
        )}
        <ThemeButton />
      </header>
      <main>
        {problem && <Notice tone="bad">{problemText(problem)}</Notice>}
        <div class="view stack">
          {!screen.showsSelection || session || files.length ? (
            <screen.component key={screen.showsSelection && source} {...props} />
          ) : source && daemon.identity ? (
            <Empty title="There is no such source" />
          ) : (
            <NoSession {...daemon} />
          )}
        </div>
      </main>
    </>
  );
}
