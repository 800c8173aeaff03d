import { Group, Text } from "@mantine/core";
import type { Schemas } from "../api/client";
import { statusLook } from "../components/StatusBadge";
import { grouped, sentenceCase } from "../lib/words";
import classes from "./backfills.module.css";

export type Backfill = Schemas["BackfillView"];

export function titleOf(backfill: Backfill): string {
  return backfill.name ?? `${sentenceCase(backfill.kind)} ${backfill.id}`;
}

/** Every slot is in one of these. */
export function partsOf({ has_steps, runs, already_done, unknown, held_back, not_started }: Backfill) {
  const ofRuns = (status: string) => ({ status, label: statusLook(status).word, count: runs[status] ?? 0 });
  return [
    { status: "completed", label: has_steps ? "Passed over" : "Already done", count: already_done },
    ...["completed", "failed", "cancelled", "running", "queued"].map(ofRuns),
    { status: "blocked", label: "Held back", count: held_back },
    { status: "unknown", label: "History pruned", count: unknown },
    { status: "pending", label: "Not started", count: not_started },
  ].filter((part) => part.count > 0);
}

export function Progress({ backfill }: { backfill: Backfill }) {
  const { total, runs, already_done } = backfill;
  const done = already_done + (runs.completed ?? 0);
  const words = `${grouped(done)} of ${grouped(total)} done${runs.failed ? `, ${runs.failed} failed` : ""}`;
  return (
    <Group gap="sm" wrap="nowrap">
      <div
        className={classes.bar}
        role="progressbar"
        aria-label={`Progress of ${titleOf(backfill)}`}
        aria-valuemax={total}
        aria-valuenow={done}
        aria-valuetext={words}
      >
        {partsOf(backfill)
          .filter(({ status }) => status !== "pending" && status !== "queued")
          .map(({ status, label, count }) => (
            <span
              key={label}
              data-tone={statusLook(status).tone}
              style={{ width: `${(count / total) * 100}%` }}
            />
          ))}
      </div>
      <Text size="xs" miw={140} style={{ whiteSpace: "nowrap" }}>
        {words}
      </Text>
    </Group>
  );
}
