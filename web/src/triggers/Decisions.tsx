import { Group, Text } from "@mantine/core";
import { answer, api, type Schemas } from "../api/client";
import { usePaged } from "../api/queries";
import { type Column, PagedTable } from "../components/DataTable";
import { StatusBadge } from "../components/StatusBadge";
import { EmptyState } from "../components/states";
import { TextLink } from "../components/TextLink";
import { Time } from "../components/Time";
import { paths } from "../lib/paths";
import { grouped } from "../lib/words";
import type { Trigger } from "./trigger";

type Decision = Schemas["DecisionView"];

function fetchDecisions(trigger: Trigger, query: { limit: number; cursor?: string }, signal: AbortSignal) {
  const params = { path: { trigger_id: trigger.id }, query };
  return answer(api.GET("/api/v1/triggers/{trigger_id}/decisions", { params, signal }));
}

const COLUMNS: Column<Decision>[] = [
  { title: "When", width: 1, cell: ({ last_at }) => <Time value={last_at} /> },
  { title: "Outcome", width: 1, cell: (decision) => <Outcome decision={decision} /> },
  { title: "Reason", cell: ({ reason }) => <Text style={{ overflowWrap: "anywhere" }}>{reason}</Text> },
  {
    title: "Slot",
    width: 1,
    cell: ({ first_slot, last_slot }) => (
      <>
        <Time value={first_slot} />
        {last_slot && last_slot !== first_slot && (
          <Text c="dimmed" style={{ whiteSpace: "nowrap" }}>
            to <Time value={last_slot} />
          </Text>
        )}
      </>
    ),
  },
  {
    title: "Run",
    width: 1,
    cell: ({ run_id }) => (run_id ? <TextLink to={paths.run(run_id)}>{run_id}</TextLink> : "–"),
  },
];

function Outcome({ decision: { outcome, count } }: { decision: Decision }) {
  return (
    <Group gap={6} wrap="nowrap">
      <StatusBadge status={outcome} />
      {count > 1 && <span>×{grouped(count)}</span>}
    </Group>
  );
}

export function Decisions({ trigger }: { trigger: Trigger }) {
  const paged = usePaged(["decisions", trigger.id], (paging, signal) =>
    fetchDecisions(trigger, paging, signal),
  );
  const empty = (
    <EmptyState title="No decisions yet">
      Each time it fires, skips, misses a slot or waits, the reason shows here.
    </EmptyState>
  );
  return (
    <PagedTable label="Decisions" paged={paged} columns={COLUMNS} rowKey={({ id }) => id} empty={empty} />
  );
}
