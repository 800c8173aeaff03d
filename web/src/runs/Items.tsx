import { Anchor, Group, Text } from "@mantine/core";
import { useState } from "react";
import { DataTable, Pager, usePagesOf } from "../components/DataTable";
import { StatusBadge } from "../components/StatusBadge";
import { EmptyState } from "../components/states";
import { ChoiceFilter } from "../forms/filters";
import { Elapsed } from "./Elapsed";
import type { RunDetail } from "./queries";

/** The items of the blocks that repeat after a dynamic block. */
export function Items({ run, showLogs }: { run: RunDetail; showLogs: (item: string) => void }) {
  const [status, setStatus] = useState("");
  const all = run.blocks.flatMap((block) => block.items ?? []);
  const found = status ? all.filter((item) => item.status === status) : all;
  const { rows, paged } = usePagesOf(found, status);
  return (
    <>
      <Group mb="xs">
        <ChoiceFilter
          label="Status"
          all="All statuses"
          choices={[...new Set([...all.map((item) => item.status), status || []].flat())]}
          value={status}
          onChange={setStatus}
        />
      </Group>
      <DataTable
        label="Items"
        rows={rows}
        rowKey={(item) => item.name}
        empty={<EmptyState title="No items" />}
        columns={[
          {
            title: "Item",
            cell: ({ name }) => (
              <Anchor component="button" inherit onClick={() => showLogs(name)}>
                {name}
              </Anchor>
            ),
          },
          { title: "Status", cell: (item) => <StatusBadge status={item.status} /> },
          { title: "Attempts", align: "right", cell: ({ attempts }) => attempts.length },
          {
            title: "Duration",
            align: "right",
            cell: ({ attempts }) => (
              <Elapsed from={attempts.at(-1)?.started_at ?? null} to={attempts.at(-1)?.finished_at ?? null} />
            ),
          },
          {
            title: "Reason",
            width: "45%",
            cell: ({ attempts }) => (
              <Text c="dimmed" lineClamp={2}>
                {attempts.at(-1)?.error}
              </Text>
            ),
          },
        ]}
      />
      <Pager paged={paged} />
    </>
  );
}
