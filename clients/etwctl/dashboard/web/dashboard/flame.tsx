/** The flame graph of the selection, with the report's components. */
import type { JSX } from "preact";
import type { Profile } from "../report/data";
import { ControlledFlameGraph, type FlameView } from "../report/flame";
import { Functions } from "../report/functions";
import { Card, Empty } from "../shared/parts";
import { useAnswer } from "./answers";
import { Pending } from "./pending";
import type { SourceScreenProps } from "./screens";
import { select, type Selection } from "./selection";
import { PRESENT_S, selectionQuery, versionOf } from "./source";
import { narrowingOf, Widen } from "./widen";

/** Boxes that move all the time are hard to read. */
const SESSION_REST_MS = 1500;

function viewOf({ own }: Selection): FlameView {
  const [detail] = own.detail ?? [];
  return {
    detail: detail === "modules" || detail === "addresses" ? detail : "functions",
    search: own.frames?.[0] ?? "",
    path: own.zoom ?? [],
  };
}

function changeView({ detail, search, path }: Partial<FlameView>): void {
  const own = {
    ...(detail && { detail: detail === "functions" ? [] : [detail] }),
    ...(search !== undefined && { frames: [search] }),
    ...(path && { zoom: path }),
  };
  select({ own }, { replace: search !== undefined });
}

function NoSamples({
  selection,
  source,
}: Pick<SourceScreenProps, "selection" | "source">): JSX.Element {
  const parts = narrowingOf(selection).map(([what]) => what);
  const soFar = source.is_reading ? " so far" : "";
  const when = source.isSession && !selection.range ? ` in the last ${PRESENT_S} s` : soFar;
  return parts.length ? (
    <Empty title={`No samples are in the selection${when}`}>
      The {parts.join(" and the ")} {parts.length > 1 ? "leave" : "leaves"} none.{" "}
      <Widen selection={selection} />
    </Empty>
  ) : (
    <Empty title={`There are no samples${when}`}>
      A flame graph needs a session with <code>kernel: [profile]</code> and{" "}
      <code>stacks: [profile]</code>. Samples of an idle processor are left out.
    </Empty>
  );
}

export function FlameScreen({ selection, source }: SourceScreenProps): JSX.Element {
  const version = versionOf(source, selection.range);
  const restMs = source.isSession ? SESSION_REST_MS : 0;
  const answered = useAnswer<Profile>("flame", selectionQuery(selection), version, restMs);
  const profile = answered.answer;
  return (
    <Pending of={answered}>
      {profile?.functions.samples ? (
        <div class="stack profile">
          {source.isSession && !selection.range && (
            <p class="muted">The last {PRESENT_S} s. Drag on the strip above to hold a range.</p>
          )}
          <ControlledFlameGraph
            flames={profile.flame}
            view={viewOf(selection)}
            change={changeView}
          />
          <Functions {...profile} />
        </div>
      ) : (
        <Card title="Flame graph">
          <NoSamples selection={selection} source={source} />
        </Card>
      )}
    </Pending>
  );
}
