import { Group } from "@mantine/core";
import { StatusBadge } from "../components/StatusBadge";
import { inputsInWords } from "../inputs/words";
import type { Run } from "./queries";

export function RunBadges({ run }: { run: Run }) {
  const owed = inputsInWords(run.owed);
  return (
    <Group gap={4} wrap="nowrap">
      <StatusBadge status={run.status} />
      {run.timed_out && <StatusBadge status="missed" label="Timed out" />}
      {run.sla_missed && <StatusBadge status="missed" label="SLA missed" />}
      {run.marked.length > 0 && (
        <span title={`A person set the status of ${run.marked.join(", ")}`}>
          <StatusBadge status="flagged" label="Marked" />
        </span>
      )}
      {owed && (
        <span title={`It owes ${owed}`}>
          <StatusBadge status="owed" />
        </span>
      )}
    </Group>
  );
}
