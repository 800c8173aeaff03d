import { Code, Text } from "@mantine/core";
import { answer, api, type Schemas } from "../api/client";
import { usePaged } from "../api/queries";
import { type Column, PagedTable } from "../components/DataTable";
import { EmptyState } from "../components/states";
import { Time } from "../components/Time";
import { sentenceCase } from "../lib/words";
import type { Trigger } from "./trigger";

const shown = (value: unknown) => (value == null ? "none" : <Code>{JSON.stringify(value)}</Code>);

const COLUMNS: Column<Schemas["AuditView"]>[] = [
  { title: "When", width: 1, cell: ({ at }) => <Time value={at} /> },
  { title: "Who", cell: ({ actor }) => actor },
  { title: "What", cell: ({ action }) => sentenceCase(action) },
  {
    title: "Changes",
    cell: ({ changes }) =>
      Object.entries(changes).map(([key, change]) => (
        <Text key={key} size="xs" style={{ overflowWrap: "anywhere" }}>
          {key}: {shown(change.old)} → {shown(change.new)}
        </Text>
      )),
  },
];

export function TriggerChanges({ trigger }: { trigger: Trigger }) {
  const paged = usePaged(["trigger changes", trigger.id], (paging, signal) =>
    answer(api.GET("/api/v1/audit", { params: { query: { trigger_id: trigger.id, ...paging } }, signal })),
  );
  const empty = <EmptyState title="No changes are recorded" />;
  return <PagedTable label="Changes" paged={paged} columns={COLUMNS} rowKey={({ id }) => id} empty={empty} />;
}
