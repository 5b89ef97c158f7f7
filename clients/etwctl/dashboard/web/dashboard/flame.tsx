/** The flame graph of the selection, with the report's components. */
import type { JSX } from "preact";
import type { Profile } from "../report/data";
import { FlameGraph } from "../report/flame";
import { Functions } from "../report/functions";
import { Card, Empty } from "../shared/parts";
import { useAnswer } from "./answers";
import { Pending } from "./pending";
import type { SourceScreenProps } from "./screens";
import { PRESENT_S, selectionQuery, versionOf } from "./source";

/** Boxes that move all the time are hard to read. */
const SESSION_REST_MS = 1500;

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
          <FlameGraph {...profile} />
          <Functions {...profile} />
        </div>
      ) : (
        <Card title="Flame graph">
          <Empty title={`No samples are in the selection${source.is_reading ? " so far" : ""}`}>
            A flame graph needs a session with <code>kernel: [profile]</code> and{" "}
            <code>stacks: [profile]</code>. Samples of an idle processor are left out.
          </Empty>
        </Card>
      )}
    </Pending>
  );
}
