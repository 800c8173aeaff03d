import { Code, Group, Stack, Text, TextInput } from "@mantine/core";
import { Search } from "lucide-react";
import { useDeferredValue, useMemo, useState } from "react";
import { DataTable, Pager, usePagesOf } from "../components/DataTable";
import { Notice } from "../components/Notice";
import { StatusBadge } from "../components/StatusBadge";
import { EmptyState, Loaded } from "../components/states";
import { TextLink } from "../components/TextLink";
import { Time } from "../components/Time";
import { paths } from "../lib/paths";
import { counted, grouped, sentenceCase } from "../lib/words";
import { jsonOf } from "../variables/draft";
import { type Run, useEvent } from "./queries";

type File = { path: string; url: string; size: number; modified_at: string; replaced?: boolean };
export type Table = {
  name: string;
  version: unknown;
  previous_version: unknown;
  committed_at: string | null;
  replaced: boolean;
  /** In place of versions, for a table in a database. */
  cursor?: unknown;
  previous_cursor?: unknown;
};

type Condition = { kind: string; name: string; met: boolean };
type Followed = Pick<Run, "id" | "pipeline" | "status" | "execution_date" | "finished_at">;
type Seen = {
  files?: File[];
  tables?: Table[];
  runs?: Followed[];
  conditions?: Condition[];
  conditions_met?: boolean;
};

const WATCHING: Run["origin"][] = ["schedule", "file_arrival", "table_update", "run_after"];

export function RunEvent({ run }: { run: Run }) {
  return (
    <Loaded query={useEvent(run)}>
      {(event) => {
        // Only a data trigger's event has a known shape: a request's may hold anything under these keys.
        if (WATCHING.includes(run.origin) && Object.keys(event).length > 0)
          return <Changes {...(event as Seen)} />;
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

function Changes({ files = [], tables = [], runs = [], conditions = [], conditions_met }: Seen) {
  const followed = usePagesOf(runs, "", "followed");
  return (
    <Stack gap="sm">
      {conditions_met === false && (
        <Notice tone="warn">Its deadline started it before its conditions were met.</Notice>
      )}
      {conditions.length > 0 && (
        <DataTable
          label="Conditions"
          rows={conditions}
          rowKey={({ kind, name }) => `${kind} ${name}`}
          empty={null}
          columns={[
            { title: "Condition", cell: ({ name }) => name },
            { title: "Kind", cell: ({ kind }) => sentenceCase(kind) },
            {
              title: "State",
              cell: ({ met }) => (
                <StatusBadge status={met ? "completed" : "pending"} label={met ? "Met" : "Not met"} />
              ),
            },
          ]}
        />
      )}
      {runs.length > 0 && (
        <DataTable
          label="Runs that it follows"
          rows={followed.rows}
          rowKey={({ id }) => id}
          empty={null}
          columns={[
            { title: "After", cell: ({ id }) => <TextLink to={paths.run(id)}>Run {id}</TextLink> },
            { title: "Pipeline", cell: ({ pipeline }) => pipeline },
            { title: "Status", cell: ({ status }) => <StatusBadge status={status} /> },
            { title: "Finished", cell: ({ finished_at }) => <Time value={finished_at} /> },
          ]}
        />
      )}
      <Pager paged={followed.paged} />
      {tables.length > 0 && <Tables tables={tables} />}
      {files.length > 0 && <Files files={files} />}
    </Stack>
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
          {
            title: "Path",
            cell: (file) => (
              <Group gap={6}>
                <span title={file.url}>{file.path}</span>
                {file.replaced && <StatusBadge status="replaced" />}
              </Group>
            ),
          },
          { title: "Bytes", align: "right", width: 140, cell: (file) => grouped(file.size) },
          { title: "Modified", width: 220, cell: (file) => <Time value={file.modified_at} /> },
        ]}
      />
      <Pager paged={paged} />
    </Stack>
  );
}

/** A database table's own versions only count its changes, so they never stand in for a cursor. */
export function previousOf(table: Table): unknown {
  return "cursor" in table ? table.previous_cursor : table.previous_version;
}

export function positionOf(table: Table): unknown {
  return table.cursor ?? table.version;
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
        { title: "Version", cell: (table) => String(positionOf(table) ?? "–") },
        {
          title: "Previous version",
          cell: (table) => String(previousOf(table) ?? (table.replaced ? "Replaced" : "New")),
        },
        { title: "Committed", cell: (table) => <Time value={table.committed_at} /> },
      ]}
    />
  );
}
