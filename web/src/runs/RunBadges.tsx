import { Group } from "@mantine/core";
import { StatusBadge } from "../components/StatusBadge";
import type { Run } from "./queries";

export function RunBadges({ run }: { run: Run }) {
  return (
    <Group gap={4} wrap="nowrap">
      <StatusBadge status={run.status} />
      {run.timed_out && <StatusBadge status="missed" label="Timed out" />}
      {run.sla_missed && <StatusBadge status="missed" label="SLA missed" />}
    </Group>
  );
}
