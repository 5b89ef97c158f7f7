/** Says which trigger saved the snapshot that is shown, and on what. */
import type { JSX } from "preact";
import { dateAndTime } from "../shared/format";
import { Notice } from "../shared/parts";
import { causeOf, goToFiring, savedOf } from "./snapshots";
import type { ListedSource } from "./source";
import { timeText } from "./time";

export function SnapshotCause({ listed }: { listed?: ListedSource }): JSX.Element | null {
  const [saved, cause] = [listed && savedOf(listed.name), causeOf(listed)];
  if (!listed || !saved) return null;
  const { trigger, session, fired } = saved;
  return (
    <Notice>
      Trigger <strong>{trigger}</strong> of session {session} fired
      {fired !== undefined && ` at ${dateAndTime(timeText(fired))}`}
      {cause ? (
        <>
          {" "}
          on <bdi class="verbatim">{cause}</bdi>
        </>
      ) : (
        "; the snapshot does not say on what"
      )}
      .{" "}
      {fired !== undefined && (
        <button class="link" onClick={() => void goToFiring(listed, fired)}>
          Go to the firing
        </button>
      )}
    </Notice>
  );
}
