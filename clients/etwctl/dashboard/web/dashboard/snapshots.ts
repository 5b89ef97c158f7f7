/** Opens a snapshot in the viewer, or downloads it. Without an id, it is of the present history. */
import { call, Problem, request } from "./api";
import { NO_NARROWING, select } from "./selection";

const DOWNLOAD_MS = 60_000; // for the browser to begin saving it

/** Shows its events, from the time `at` if there is one. */
export async function openSnapshot(session: string, id?: string, at?: bigint): Promise<void> {
  const source = await call<string>("POST", "open-snapshot", { session, id });
  select({ ...NO_NARROWING, screen: "events", source, range: undefined, at });
}

/** Not by a link, since a browser stores a download's URL, and that would have the token. */
export async function downloadSnapshot(
  session: string,
  saved?: { id: string; file: string },
): Promise<string> {
  const response = await request("GET", "v1/snapshot", { session, id: saved?.id });
  const content = await response.blob().catch(() => {
    throw new Problem("ABORTED", "the file broke off");
  });
  const anchor = document.createElement("a");
  anchor.href = URL.createObjectURL(content);
  anchor.download =
    saved?.file ?? `${session}-${new Date().toISOString().replace(/[-:]|\.\d+/g, "")}.etwd`;
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), DOWNLOAD_MS);
  return `The browser is saving ${anchor.download}.`;
}
