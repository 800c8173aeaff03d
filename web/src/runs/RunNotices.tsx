import { Notice } from "../components/Notice";
import { TextLink } from "../components/TextLink";
import { Time } from "../components/Time";
import { DismissRun } from "../inputs/dismissing";
import { inputsInWords } from "../inputs/words";
import { paths } from "../lib/paths";
import { counted } from "../lib/words";
import type { RunDetail } from "./queries";

/** Why a run ended as it did, and what it waits for or owes. */
export function RunNotices({ run }: { run: RunDetail }) {
  const owed = inputsInWords(run.owed);
  return (
    <>
      {run.reason && <Notice tone={run.status === "failed" ? "bad" : "quiet"}>{run.reason}</Notice>}
      {run.blocks.map(({ name, status, attempts }) => {
        const why = status === "skipped" && attempts.at(-1)?.error;
        return (
          why &&
          !run.reason?.includes(why) && (
            <Notice key={name} tone="quiet">
              {name} was skipped: {why}
            </Notice>
          )
        );
      })}
      {run.superseded_by && (
        <Notice tone="quiet" title="Superseded.">
          <TextLink to={paths.run(run.superseded_by)} underline="always">
            Run {run.superseded_by}
          </TextLink>{" "}
          has taken over its input or its date, so a retry must be forced.
        </Notice>
      )}
      {run.met_changed_code.length > 0 && (
        <Notice tone="warn" title="The code changed during this run.">
          {run.met_changed_code.join(", ")} read the project folder, so they may have met another version.
        </Notice>
      )}
      {owed && (
        <Notice tone="warn" title={`It owes ${owed}.`} action={<DismissRun run={run} size="compact-xs" />}>
          Retry the run to process that input, or dismiss it.
        </Notice>
      )}
      {run.blocks.map(
        ({ name, waits_for_pool }) =>
          waits_for_pool && (
            <Notice key={name} tone="quiet">
              {name} waits for a slot of the pool{" "}
              <TextLink to="/pools" underline="always">
                {waits_for_pool}
              </TextLink>
              .
            </Notice>
          ),
      )}
      {run.blocks.map(
        ({ name, retry_at }) =>
          retry_at && (
            <Notice key={name} tone="quiet">
              {name} is tried again at <Time value={retry_at} />.
            </Notice>
          ),
      )}
      {run.blocks.map(
        ({ name, check_at, checks }) =>
          check_at && (
            <Notice key={name} tone="quiet">
              {name} has looked {counted(checks ?? 0, "time")}, and looks again at <Time value={check_at} />.
            </Notice>
          ),
      )}
    </>
  );
}
