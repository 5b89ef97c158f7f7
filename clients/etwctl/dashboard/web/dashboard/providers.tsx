import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { count, plural } from "../shared/format";
import type { MissingItem } from "../shared/missing";
import { Card, Empty, Notice } from "../shared/parts";
import { numberColumn, Table, textColumn, type Column } from "../shared/table";
import { call, Problem } from "./api";
import { CopyButton } from "./copy_button";
import { useScreenMissing } from "./screen_missing";
import { SERVER_OS } from "./server_os";

const TYPING_MS = 150;

interface ProviderEvent {
  id: number;
  version: number;
  name: string;
  level: number;
  keywords: string;
  fields: string[];
}

interface Provider {
  name: string;
  guid: string;
  source: string;
  keywords: { name: string; mask: string }[];
  events: ProviderEvent[];
  omitted_events: number;
}

interface EventMatch {
  provider: string;
  event: string;
  fields: string[];
}

interface Listing {
  providers: Provider[];
  omitted: number;
  kernel_groups: string[];
  yaml: string;
  events: EventMatch[];
  omitted_events: number;
  unsearched_providers: number;
}

const IS_LINUX = SERVER_OS === "linux";

const MATCH_COLUMNS: Column<EventMatch>[] = [
  textColumn("Provider", (match) => match.provider),
  textColumn("Event", (match) => match.event),
  textColumn("Matching fields", (match) => match.fields.join(", "), "wide"),
];

const KEYWORD_COLUMNS: Column<Provider["keywords"][number]>[] = [
  textColumn("Keyword", (keyword) => keyword.name),
  textColumn("Mask", (keyword) => keyword.mask, "wide"),
];

const EVENT_COLUMNS: Column<ProviderEvent>[] = [
  textColumn("Event", (event) => event.name),
  numberColumn("Id", (event) => event.id, String),
  numberColumn("Version", (event) => event.version),
  numberColumn("Level", (event) => event.level),
  textColumn("Keywords", (event) => event.keywords),
  textColumn("Fields", (event) => event.fields.join(", "), "wide"),
];

function useListing(text: string): Listing | Problem | undefined {
  const [listing, setListing] = useState<Listing | Problem>();
  useEffect(() => {
    let isCurrent = true;
    const ask = async (): Promise<void> => {
      const answer = await call<Listing>("GET", "providers", { text }).catch((thrown) =>
        Problem.from(thrown),
      );
      if (isCurrent) setListing(answer);
    };
    const timer = setTimeout(() => void ask(), TYPING_MS);
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [text]);
  return listing;
}

function missingOf({ unsearched_providers }: Listing): MissingItem[] {
  const text = `the events of ${plural(unsearched_providers, "installed provider")} were not searched`;
  const advice = "to search them all, run etwctl providers with --schemas C:\\Windows\\System32";
  return unsearched_providers ? [{ kind: "unknown", text, advice }] : [];
}

function NoMatch(): JSX.Element {
  return (
    <Empty title="Nothing matches">
      {IS_LINUX ? (
        "On Linux etwd traces only its kernel groups. Empty the search to list them."
      ) : (
        <>
          TraceLogging and EventSource providers are never listed. Give such a name as{" "}
          <code>*Name</code>.
        </>
      )}
    </Empty>
  );
}

function Yaml({ yaml, isForWindows }: { yaml: string; isForWindows: boolean }): JSX.Element {
  return (
    <Card
      title="Configuration"
      note={
        isForWindows
          ? "for a daemon on Windows; this one would refuse it"
          : "add this to the daemon's, then run etwctl reload"
      }
      actions={<CopyButton label="Copy as YAML" text={yaml} />}
    >
      <div class="padded">
        <pre class="yaml">{yaml}</pre>
      </div>
    </Card>
  );
}

function Details({
  provider: { keywords, events, omitted_events },
}: {
  provider: Provider;
}): JSX.Element {
  return (
    <>
      {keywords.length > 0 && (
        <Card title="Keywords">
          <Table label="Keywords" rows={keywords} columns={KEYWORD_COLUMNS} />
        </Card>
      )}
      {events.length > 0 && (
        <Card title="Events" note={omitted_events ? `and ${count(omitted_events)} more` : ""}>
          <Table label="The provider's events" rows={events} columns={EVENT_COLUMNS} />
        </Card>
      )}
    </>
  );
}

function Matches({
  listing,
  choose,
}: {
  listing: Listing;
  choose: (text: string) => void;
}): JSX.Element {
  const { providers, kernel_groups, omitted, yaml, events, omitted_events } = listing;
  useScreenMissing(missingOf(listing));
  const notes = [
    IS_LINUX && "Linux cannot trace these; their events are decoded in traces from Windows",
    omitted && `${count(omitted)} more are left out: search to narrow them`,
  ];
  const isOfProvider = providers.length > 0 && !/^\s*kernel:/m.test(yaml);
  const name = ({ name, guid }: Provider): JSX.Element => (
    <button class="link" onClick={() => choose(name || guid)}>
      {name || guid}
    </button>
  );
  const columns: Column<Provider>[] = [
    { ...textColumn("Provider", ({ name }) => name), cell: name },
    { title: "GUID", cell: ({ guid }) => <code>{guid}</code> },
    textColumn("Known from", ({ source }) => source),
  ];
  return (
    <>
      {kernel_groups.length > 0 && (
        <Card title="Kernel groups">
          <div class="row wrap padded">
            {kernel_groups.map((group) => (
              <button class="small mono" onClick={() => choose(group)}>
                {group}
              </button>
            ))}
          </div>
        </Card>
      )}
      {providers.length > 0 && (
        <Card title="Providers" note={notes.filter(Boolean).join("; ")}>
          <Table label="Providers" rows={providers} columns={columns} />
        </Card>
      )}
      {yaml && <Yaml yaml={yaml} isForWindows={IS_LINUX && isOfProvider} />}
      {events.length > 0 && (
        <Card
          title="Matching events"
          note={!!omitted_events && `and ${count(omitted_events)} more`}
        >
          <Table label="Matching events" rows={events} columns={MATCH_COLUMNS} />
        </Card>
      )}
      {providers.length + kernel_groups.length + events.length === 0 && <NoMatch />}
      {providers[0] && <Details provider={providers[0]} />}
    </>
  );
}

export function Providers(): JSX.Element {
  const [text, setText] = useState("");
  const listing = useListing(text.trim());
  return (
    <>
      <div class="row choice">
        <label class="grow">
          Search{" "}
          <input
            type="search"
            placeholder="Part of a name, a field or a GUID"
            spellcheck={false}
            value={text}
            onInput={(input) => setText(input.currentTarget.value)}
          />
        </label>
      </div>
      {listing instanceof Problem ? (
        <Notice tone="bad">{listing.message}</Notice>
      ) : (
        listing && <Matches listing={listing} choose={setText} />
      )}
    </>
  );
}
