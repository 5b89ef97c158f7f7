/** Reads a payload that is not decoded. */

const DUMP_BYTES = 8;
/** Runs of printable characters, as UTF-16 of Latin-1 or as ASCII, in text that has a character for
 * each byte. Any two bytes are some character of UTF-16, so other scripts cannot be told from noise. */
const TEXTS = /(?:[ -~\xa0-\xff]\0){4,}|[ -~]{5,}(?!\0[ -~]\0)/g;

const bytesOf = (hex: string): string =>
  hex.replace(/../g, (pair) => String.fromCharCode(parseInt(pair, 16)));

export function payloadTexts(hex: string): string[] {
  return [...bytesOf(hex).matchAll(TEXTS)].map(([text]) => text.replaceAll("\0", ""));
}

/** Lines of an offset, the bytes, and their characters. */
export function payloadDump(hex: string): string {
  const lines = hex.match(new RegExp(`.{1,${2 * DUMP_BYTES}}`, "g")) ?? [];
  return lines
    .map((line, i) => {
      const offset = (i * DUMP_BYTES).toString(16).padStart(4, "0");
      const pairs = line.replace(/../g, "$& ").padEnd(3 * DUMP_BYTES);
      return `${offset}  ${pairs} ${bytesOf(line).replace(/[^ -~]/g, "·")}`;
    })
    .join("\n");
}
