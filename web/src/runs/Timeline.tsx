import { Text, UnstyledButton } from "@mantine/core";
import { StatusBadge, statusLook } from "../components/StatusBadge";
import { EmptyState } from "../components/states";
import { formatDuration } from "../lib/time";
import { counted } from "../lib/words";
import { useNow } from "./Elapsed";
import type { LogChoice } from "./logs/useFollow";
import { hasEnded, instancesOf, type RunDetail } from "./queries";
import classes from "./runs.module.css";

const MOST_LANES = 500;

interface Props {
  run: RunDetail;
  height: number;
  chosen: LogChoice;
  choose: (choice: LogChoice) => void;
}

/** One lane for each attempt, in the order that they started. */
export function Timeline({ run, height, chosen, choose }: Props) {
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
  const start = attempts[0]?.from ?? now;
  const span = attempts.reduce((longest, attempt) => Math.max(longest, attempt.to - start), 1);
  const percent = (milliseconds: number) => `${(milliseconds / span) * 100}%`;
  return (
    <section aria-label="Timeline of attempts" className={classes.timeline} style={{ height }}>
      {attempts.length === 0 ? (
        <EmptyState title="No block has started" />
      ) : (
        <div className={classes.lane} aria-hidden>
          <div className={classes.axis}>
            <span>0</span>
            <span>{formatDuration(span / 2000)}</span>
            <span>{formatDuration(span / 1000)}</span>
          </div>
        </div>
      )}
      {attempts.slice(0, MOST_LANES).map(({ block, number, status, error, from, to, isOneOfSeveral }) => (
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
            <span
              className={classes.bar}
              data-tone={statusLook(status).tone}
              style={{ left: percent(from - start), width: percent(to - from) }}
            />
          </span>
          <span>{formatDuration((to - from) / 1000)}</span>
        </UnstyledButton>
      ))}
      {attempts.length > MOST_LANES && (
        <Text size="xs" c="dimmed" p="xs">
          and {counted(attempts.length - MOST_LANES, "later attempt")}
        </Text>
      )}
    </section>
  );
}
