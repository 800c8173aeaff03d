import { Text, UnstyledButton } from "@mantine/core";
import { StatusBadge, statusLook } from "../components/StatusBadge";
import { EmptyState } from "../components/states";
import { formatDuration } from "../lib/time";
import { counted } from "../lib/words";
import { useNow } from "./Elapsed";
import type { LogChoice } from "./logs/useFollow";
import { hasEnded, instancesOf, type RunDetail } from "./queries";
import classes from "./runs.module.css";
import { timeScale } from "./timeScale";

const MOST_LANES = 500;
const MOST_BREAKS = 20; // That are drawn, in each lane.

const percent = (fraction: number) => `${fraction * 100}%`;

interface Props {
  run: RunDetail;
  chosen: LogChoice;
  choose: (choice: LogChoice) => void;
}

/** One lane for each attempt, in the order that they started. */
export function Timeline({ run, chosen, choose }: Props) {
  const now = useNow(!hasEnded(run));
  const attempts = instancesOf(run)
    .flatMap((block) =>
      block.attempts.map((attempt) => {
        const from = Date.parse(attempt.started_at);
        const to = Math.max(from, attempt.finished_at ? Date.parse(attempt.finished_at) : now);
        return { ...attempt, block: block.name, isOneOfSeveral: block.attempts.length > 1, from, to };
      }),
    )
    .sort((one, other) => one.from - other.from);
  const { place, shown, leftOut, breaks, breakWidth } = timeScale(attempts);
  // Of too many, those that failed are kept.
  const lanes = attempts
    .filter(({ status }, index) => index < MOST_LANES || status === "failed")
    .slice(0, 2 * MOST_LANES);
  return (
    <section aria-label="Timeline of attempts" className={classes.timeline}>
      {attempts.length === 0 ? (
        <EmptyState title="No block has started" />
      ) : (
        <div className={classes.lane}>
          <div className={classes.axis}>
            <span>0</span>
            <span>
              {leftOut ? `${formatDuration(leftOut / 1000)} idle left out` : formatDuration(shown / 2000)}
            </span>
            <span>{formatDuration(shown / 1000)}</span>
          </div>
        </div>
      )}
      {lanes.map(({ block, number, status, error, from, to, isOneOfSeveral }) => (
        <UnstyledButton
          key={`${number} ${block}`}
          className={classes.lane}
          title={error ?? block}
          aria-pressed={chosen.block === block && chosen.attempt === number}
          onClick={() => choose({ block, attempt: number })}
        >
          <span className={classes.short}>{isOneOfSeveral ? `${block}, attempt ${number}` : block}</span>
          <span>
            <StatusBadge status={status} />
          </span>
          <span className={classes.track}>
            {breaks.slice(0, MOST_BREAKS).map((at) => (
              <span
                key={at}
                className={classes.break}
                style={{ left: percent(at), width: percent(breakWidth) }}
              />
            ))}
            <span
              className={classes.bar}
              data-tone={statusLook(status).tone}
              style={{ left: percent(place(from)), width: percent(place(to) - place(from)) }}
            />
          </span>
          <span>{formatDuration((to - from) / 1000)}</span>
        </UnstyledButton>
      ))}
      {attempts.length > lanes.length && (
        <Text size="xs" c="dimmed" p="xs">
          and {counted(attempts.length - lanes.length, "later attempt")}
        </Text>
      )}
    </section>
  );
}
