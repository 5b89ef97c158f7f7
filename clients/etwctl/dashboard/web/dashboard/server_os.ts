import { pageData } from "../shared/exact";

/** Of the machine that runs etwctl and the daemon, which need not be the browser's. */
export const SERVER_OS = pageData<{ os: "windows" | "linux" }>().os;

/** Of a path on that machine. */
export const fileName = (path: string): string =>
  path.split(SERVER_OS === "windows" ? /[\\/]/ : "/").at(-1) ?? path;
