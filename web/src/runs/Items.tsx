import { Anchor, Group, Text } from "@mantine/core";
import { useState } from "react";
import { DataTable, Pager, usePagesOf } from "../components/DataTable";
import { StatusBadge } from "../components/StatusBadge";
import { EmptyState } from "../components/states";
import { ChoiceFilter } from "../forms/filters";
import { Elapsed } from "./Elapsed";
import { failedFirst, tally } from "./items";
import { type RunDetail, reasonOf } from "./queries";

/** The items of the blocks that repeat after a dynamic block. */
export function Items({ run, showLogs }: { run: RunDetail; showLogs: (item: string) => void }) {
  const [status, setStatus] = useState("");
  const all = failedFirst(run.blocks.flatMap((block) => block.items ?? []));
  const found = status ? all.filter((item) => item.status === status) : all;
  const { rows, paged } = usePagesOf(found, status, "items");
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
        <Text size="xs" c="dimmed">
          {tally(all)}
        </Text>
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
                {reasonOf(attempts.at(-1))}
              </Text>
            ),
          },
        ]}
      />
      <Pager paged={paged} />
    </>
  );
}
