/** A query as an `etwctl stats` command. Its words may come from events, so each is quoted. */
import type { TimeWindow } from "../../shared/window";
import { LISTS, TEXTS, type StatsQuery } from "./query";

export type Shell = "sh" | "PowerShell";

const PLAIN = /^(?:--)?[a-z][\w./-]*$/i;
const CONTROL = /\p{Cc}/gu;

/** A terminal would act on a control character that is pasted, so a command makes those. */
function shWord(word: string): string {
  const octal = (character: string): string =>
    [...new TextEncoder().encode(character)]
      .map((byte) => `\\${byte.toString(8).padStart(3, "0")}`)
      .join("");
  const made = (character: string): string =>
    character === "\n" ? character : `'"$(printf '${octal(character)}')"'`;
  if (PLAIN.test(word) || /^\d[\w.:-]*$/.test(word)) return word;
  return `'${word.replaceAll("'", "'\\''").replace(CONTROL, made)}'`;
}

/** PowerShell also takes the curly quotes for quotes. */
function powerShellWord(word: string): string {
  if (PLAIN.test(word)) return word;
  const text = `'${word.replace(/['\u2018-\u201b]/g, "$&$&")}'`;
  const made = text.replace(CONTROL, (character) => `' + [char]${character.charCodeAt(0)} + '`);
  return made === text ? text : `(${made})`;
}

export type CommandSource = { session: string } | { files: string[]; range?: TimeWindow };

export function statsCommand(query: StatsQuery, source: CommandSource, shell: Shell): string {
  const range = "files" in source ? source.range : undefined;
  const words = [
    ...("session" in source
      ? ["--session", source.session]
      : source.files.map((path) => (path.startsWith("-") ? `./${path}` : path))),
    ...[...LISTS, ...TEXTS].flatMap((name) =>
      [query[name]].flat().flatMap((text) => (text ? [`--${name.replace("_", "-")}`, text] : [])),
    ),
    ...(range?.from ? ["--from", range.from] : []),
    ...(range?.until ? ["--until", range.until] : []),
  ];
  return `etwctl stats ${words.map(shell === "sh" ? shWord : powerShellWord).join(" ")}`;
}
