/** The query as text to take elsewhere: a session's metric or trigger, or a command. */
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { pageData } from "../../shared/exact";
import { Card } from "../../shared/parts";
import type { TimeWindow } from "../../shared/window";
import { CopyButton } from "../copy_button";
import type { Session } from "../daemon";
import type { SourceScreenProps } from "../screens";
import { sessionOf } from "../selection";
import { fileName, SERVER_OS } from "../server_os";
import { timeText } from "../time";
import { statsCommand, type CommandSource } from "./as_command";
import { exampleCondition, metricYaml, triggerYaml } from "./as_yaml";
import type { StatsQuery } from "./query";

const SHELL = SERVER_OS === "windows" ? "PowerShell" : "sh";
const WINDOW = pageData<{ window?: TimeWindow }>().window;
const FORMS = ["Command", "Metric", "Trigger"] as const;

interface Props extends SourceScreenProps {
  /** As it is run. */
  query: StatsQuery;
}

/** What the command reads, and how that differs from what the screen shows. */
function commandSource({ selection, files, listed }: Props): [CommandSource, note?: string] {
  const { source } = selection;
  const range = selection.range && {
    from: timeText(selection.range.from),
    until: timeText(selection.range.until),
  };
  const session = sessionOf(selection);
  if (session) return [{ session }, range && "it reads the session's present, and not the range"];
  if (!files.length)
    return [{ files: [source.replace(/^\w+:/, "")], range }, "download the snapshot first"];
  const machine = listed.find(({ name }) => name === source);
  const isWhole = listed.length > 1 && machine?.files?.length === machine?.file_count;
  const own = files.filter(({ path }) => machine?.files?.includes(fileName(path)));
  const isExact = isWhole && own.length === machine?.file_count;
  return [
    { files: (isExact ? own : files).map(({ path }) => path), range: range ?? WINDOW },
    listed.length > 1 && !isExact ? "it reads the files of all the machines" : undefined,
  ];
}

function unusedName(session?: Session): string {
  const { queries = [], triggers = [] } = session?.status ?? {};
  const taken = [...queries, ...triggers.map(({ name }) => name)].map((one) => one.toLowerCase());
  let name = "my_query";
  for (let number = 2; taken.includes(name); number++) name = `my_query_${number}`;
  return name;
}

export function CopyQuery(props: Props): JSX.Element {
  const { query, session } = props;
  const [source, commandNote] = commandSource(props);
  const [chosen, setChosen] = useState<(typeof FORMS)[number]>("Command");
  const [givenName, setName] = useState("");
  const [givenCondition, setCondition] = useState("");
  const form = query.query ? "Command" : chosen;
  const name = givenName.trim() || unusedName(session);
  const has = {
    history: !!session?.status?.history,
    snapshots: !!session?.status?.outputs.some(({ kind }) => kind === "snapshots"),
  };
  const text = {
    Command: () => statsCommand(query, source, SHELL),
    Metric: () => metricYaml(name, query),
    Trigger: () => triggerYaml(name, query, givenCondition.trim() || exampleCondition(query), has),
  }[form]();
  const note =
    form === "Command"
      ? [SHELL === "sh" ? "for sh or bash" : "for PowerShell 7.3 or later", commandNote]
      : [
          `merge it into ${session ? `session ${session.name}` : "a session"}'s YAML, and run etwctl reload`,
        ];
  const input = (label: string, example: string, set: (text: string) => void): JSX.Element => (
    <label>
      {label}
      <input
        name={label.toLowerCase()}
        placeholder={example}
        spellcheck={false}
        autocomplete="off"
        onInput={(change) => set(change.currentTarget.value)}
        value={label === "Name" ? givenName : givenCondition}
      />
    </label>
  );
  return (
    <Card title="Use this query" class="copy" note={note.filter(Boolean).join("; ")}>
      <div class="padded stack">
        <div class="controls">
          <div class="choices" role="group" aria-label="Use it as">
            {(query.query ? [form] : FORMS).map((one) => (
              <button aria-pressed={one === form} onClick={() => setChosen(one)}>
                {one}
              </button>
            ))}
          </div>
          {form !== "Command" && input("Name", unusedName(session), setName)}
          {form === "Trigger" && input("When", exampleCondition(query), setCondition)}
          <CopyButton
            label={form === "Command" ? "Copy the command" : "Copy as YAML"}
            text={text}
          />
        </div>
        <pre class={`yaml ${form === "Command" ? "verbatim" : ""}`}>{text}</pre>
      </div>
    </Card>
  );
}
