import { Code, Group, Stack, Text, TextInput } from "@mantine/core";
import { Search } from "lucide-react";
import { useDeferredValue, useMemo, useState } from "react";
import { DataTable, Pager, usePagesOf } from "../components/DataTable";
import { EmptyState, Loaded } from "../components/states";
import { Time } from "../components/Time";
import { counted, grouped } from "../lib/words";
import { jsonOf } from "../variables/draft";
import { type Run, useEvent } from "./queries";

type File = { path: string; url: string; size: number; modified_at: string };
type Table = {
  name: string;
  version: unknown;
  previous_version: unknown;
  committed_at: string | null;
  replaced: boolean;
};

export function RunEvent({ run }: { run: Run }) {
  return (
    <Loaded query={useEvent(run.id)}>
      {(event) => {
        // Only a data trigger's event has a known shape: a request's may hold anything under these keys.
        const isPlain = !event.conditions;
        if (run.origin === "file_arrival" && isPlain) return <Files files={event.files as File[]} />;
        if (run.origin === "table_update" && isPlain) return <Tables tables={event.tables as Table[]} />;
        if (Object.keys(event).length === 0) return <Text c="dimmed">This run has no event.</Text>;
        return (
          <Code block style={{ whiteSpace: "pre-wrap", overflowWrap: "anywhere" }}>
            {jsonOf(event, 2)}
          </Code>
        );
      }}
    </Loaded>
  );
}

function Files({ files }: { files: File[] }) {
  const [search, setSearch] = useState("");
  const wanted = useDeferredValue(search).toLowerCase();
  const found = useMemo(
    () => files.filter((file) => file.path.toLowerCase().includes(wanted)),
    [files, wanted],
  );
  const { rows, paged } = usePagesOf(found, wanted);
  return (
    <Stack gap="xs">
      <Group gap="sm">
        <TextInput
          size="xs"
          w={240}
          aria-label="Filter files"
          placeholder="Filter files"
          leftSection={<Search size={13} />}
          value={search}
          onChange={(event) => setSearch(event.target.value)}
        />
        <Text size="xs" c="dimmed">
          {wanted && `${grouped(found.length)} of `}
          {counted(files.length, "file")}
        </Text>
      </Group>
      <DataTable
        label="Files"
        rows={rows}
        rowKey={(file) => file.url}
        empty={<EmptyState title="No file matches" />}
        columns={[
          { title: "Path", cell: (file) => <span title={file.url}>{file.path}</span> },
          { title: "Bytes", align: "right", width: 140, cell: (file) => grouped(file.size) },
          { title: "Modified", width: 220, cell: (file) => <Time value={file.modified_at} /> },
        ]}
      />
      <Pager paged={paged} />
    </Stack>
  );
}

function Tables({ tables }: { tables: Table[] }) {
  return (
    <DataTable
      label="Tables"
      rows={tables}
      rowKey={(table) => table.name}
      empty={<EmptyState title="No tables" />}
      columns={[
        { title: "Table", cell: (table) => table.name },
        { title: "Version", cell: (table) => String(table.version ?? "–") },
        {
          title: "Previous version",
          cell: (table) => String(table.previous_version ?? (table.replaced ? "Replaced" : "New")),
        },
        { title: "Committed", cell: (table) => <Time value={table.committed_at} /> },
      ]}
    />
  );
}
