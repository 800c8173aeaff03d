import { Stack, Text } from "@mantine/core";
import { Layers } from "lucide-react";
import { answer, api, type Schemas } from "../api/client";
import { usePaged } from "../api/queries";
import { type Column, DataTable, Pager, usePagesOf } from "../components/DataTable";
import { PageHeader } from "../components/PageHeader";
import { StatusBadge } from "../components/StatusBadge";
import { EmptyState, Loaded } from "../components/states";
import { TextLink } from "../components/TextLink";
import { Time } from "../components/Time";
import { Panel } from "../forms/layout";
import { paths } from "../lib/paths";
import { counted, grouped } from "../lib/words";

type Row = Schemas["BlockInPool"] | Schemas["WaiterView"];

const REFRESH_MS = 5000; // Work on a hidden pipeline is not reported as a change.

const COLUMNS: Column<Row>[] = [
  {
    title: "State",
    width: 190,
    cell: (row) =>
      "place" in row ? (
        <StatusBadge status="queued" label={`Waits, place ${row.place}`} />
      ) : (
        <StatusBadge status="running" label="Holds" />
      ),
  },
  { title: "Run", width: 90, cell: ({ run_id }) => <TextLink to={paths.run(run_id)}>{run_id}</TextLink> },
  {
    title: "Pipeline",
    cell: ({ pipeline }) => <TextLink to={paths.pipeline(pipeline)}>{pipeline}</TextLink>,
  },
  { title: "Block", cell: ({ block }) => block },
  { title: "Since", width: 200, cell: ({ since }) => <Time value={since} /> },
  { title: "Priority", align: "right", cell: (row) => ("place" in row ? row.priority : "–") },
  {
    title: "Queued behind it",
    align: "right",
    cell: (row) => ("place" in row && row.queued_behind ? counted(row.queued_behind, "run") : "–"),
  },
];

export function Component() {
  const paged = usePaged(
    ["pools"],
    (paging, signal) => answer(api.GET("/api/v1/pools", { params: { query: paging }, signal })),
    { refetchInterval: REFRESH_MS },
  );
  return (
    <>
      <PageHeader title="Pools" description="Who holds their slots, and who waits for one." />
      <Loaded query={paged.query}>
        {({ items }) => (
          <Stack gap="md">
            {items.map((pool) => (
              <Pool key={pool.name} pool={pool} />
            ))}
            {items.length === 0 && (
              <EmptyState title="No pools" icon={Layers}>
                Give them names and sizes under pools in tocsin.yaml.
              </EmptyState>
            )}
          </Stack>
        )}
      </Loaded>
      <Pager paged={paged} />
    </>
  );
}

function Pool({ pool: { name, size, holding, waiting, holders, waiters } }: { pool: Schemas["PoolView"] }) {
  const { rows, paged } = usePagesOf<Row>([...holders, ...waiters], name);
  const hiddenHolding = holding - holders.length;
  const hiddenWaiting = waiters.reduce((rest, each) => rest - 1 - each.queued_behind, waiting);
  return (
    <Panel
      title={name}
      description={`${counted(size, "slot")} · ${grouped(holding)} holding · ${grouped(waiting)} waiting`}
    >
      {rows.length > 0 && (
        <DataTable
          label={`Pool ${name}`}
          columns={COLUMNS}
          rows={rows}
          rowKey={(row) => ("place" in row ? row.place : `${row.run_id} ${row.block}`)}
          empty={null}
        />
      )}
      <Pager paged={paged} />
      {hiddenHolding + hiddenWaiting > 0 && (
        <Text size="xs" c="dimmed">
          In pipelines that you may not view: {grouped(hiddenHolding)} holding, {grouped(hiddenWaiting)}{" "}
          waiting.
        </Text>
      )}
    </Panel>
  );
}
