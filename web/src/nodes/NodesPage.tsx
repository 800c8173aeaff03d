import { Text } from "@mantine/core";
import { Server } from "lucide-react";
import { answer, api, type Schemas } from "../api/client";
import { usePaged } from "../api/queries";
import { type Column, PagedTable } from "../components/DataTable";
import { PageHeader } from "../components/PageHeader";
import { StatusBadge } from "../components/StatusBadge";
import { EmptyState } from "../components/states";
import { Time } from "../components/Time";

type Node = Schemas["NodeView"];

const REFRESH_MS = 5000; // A heartbeat is not reported as a change.

const COLUMNS: Column<Node>[] = [
  {
    title: "Node",
    cell: ({ host, pid, url, is_this_node }) => (
      <>
        <Text fw={500}>
          {host}, process {pid}
          {is_this_node && " (this one)"}
        </Text>
        <Text size="xs" c="dimmed">
          {url}
        </Text>
      </>
    ),
  },
  { title: "Status", cell: ({ status }) => <StatusBadge status={status} /> },
  { title: "Version", cell: ({ version }) => version },
  { title: "Runs", align: "right", cell: ({ runs }) => runs },
  { title: "Sources watched", align: "right", cell: ({ sources }) => sources },
  { title: "Started", cell: ({ started_at }) => <Time value={started_at} /> },
  { title: "Last seen", cell: ({ seen_at }) => <Time value={seen_at} /> },
  {
    title: "Files",
    cell: ({ pipelines_differing: names }) =>
      names.length ? (
        <>
          <StatusBadge status="flagged" label="Differ" /> {names.join(", ")}
        </>
      ) : (
        <Text c="dimmed">None differ</Text>
      ),
  },
];

export function Component() {
  const paged = usePaged(
    ["nodes"],
    (paging, signal) => answer(api.GET("/api/v1/nodes", { params: { query: paging }, signal })),
    { refetchInterval: REFRESH_MS },
  );
  return (
    <>
      <PageHeader title="Nodes" description="The servers that work on this project." />
      <PagedTable
        label="Nodes"
        paged={paged}
        columns={COLUMNS}
        rowKey={({ id }) => id}
        empty={<EmptyState title="No nodes" icon={Server} />}
      />
    </>
  );
}
