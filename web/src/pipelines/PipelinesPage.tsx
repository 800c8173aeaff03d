import { Group, Text, TextInput } from "@mantine/core";
import { Search, SearchX, Workflow } from "lucide-react";
import { useState } from "react";
import { answer, api } from "../api/client";
import { usePaged } from "../api/queries";
import { type Column, PagedTable } from "../components/DataTable";
import { PageHeader } from "../components/PageHeader";
import { StatusBadge } from "../components/StatusBadge";
import { EmptyState } from "../components/states";
import { TagChip } from "../components/TagChip";
import { TextLink } from "../components/TextLink";
import { FilterBar } from "../forms/filters";
import { useSettled } from "../forms/useSettled";
import { paths } from "../lib/paths";
import { formatRelative, formatTime, useDisplayZone } from "../lib/time";
import { counted } from "../lib/words";
import type { Pipeline } from "./queries";

const COLUMNS: Column<Pipeline>[] = [
  {
    title: "Name",
    cell: ({ name }) => (
      <TextLink to={paths.pipeline(name)} fw={500}>
        {name}
      </TextLink>
    ),
  },
  {
    title: "Description",
    cell: ({ description }) => (
      <Text c="dimmed" lineClamp={2}>
        {description}
      </Text>
    ),
  },
  {
    title: "Tags",
    cell: ({ tags }) => (
      <Group gap={4}>
        {tags.map((tag) => (
          <TagChip key={tag} tag={tag} />
        ))}
      </Group>
    ),
  },
  { title: "Blocks", align: "right", width: 70, cell: ({ blocks }) => blocks.length },
  { title: "Last run", width: 200, cell: ({ last_run }) => <LastRun run={last_run} /> },
  { title: "Files", width: "20%", cell: (pipeline) => <FileHealth pipeline={pipeline} /> },
  {
    title: "See",
    width: 130,
    cell: ({ name }) => (
      <Group gap="sm" wrap="nowrap">
        <TextLink to={paths.pipelineTriggers(name)}>Triggers</TextLink>
        <TextLink to={`/runs?${new URLSearchParams({ pipeline: name })}`}>Runs</TextLink>
      </Group>
    ),
  },
];

export function Component() {
  const [typed, setTyped] = useState("");
  const [search] = useSettled(typed.trim());
  const paged = usePaged(["pipelines", search], (paging, signal) =>
    answer(api.GET("/api/v1/pipelines", { params: { query: { search, ...paging } }, signal })),
  );
  const empty = search ? (
    <EmptyState title="No pipeline has that in its name" icon={SearchX} />
  ) : (
    <EmptyState title="No pipelines to show" icon={Workflow}>
      A pipeline is a file, pipelines/NAME.py or pipelines/NAME/metadata.yaml. You see those that you may
      view.
    </EmptyState>
  );
  return (
    <>
      <PageHeader title="Pipelines" />
      <FilterBar>
        <TextInput
          size="xs"
          w={260}
          aria-label="Search pipelines"
          placeholder="Search by name"
          leftSection={<Search size={13} />}
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
      </FilterBar>
      <PagedTable
        label="Pipelines"
        paged={paged}
        columns={COLUMNS}
        rowKey={({ name }) => name}
        empty={empty}
      />
    </>
  );
}

function LastRun({ run }: { run: Pipeline["last_run"] }) {
  const zone = useDisplayZone();
  if (!run) return <Text c="dimmed">Never</Text>;
  return (
    <Group gap="xs" wrap="nowrap">
      <StatusBadge status={run.status} />
      <TextLink to={paths.run(run.id)} title={`Run ${run.id}, ${formatTime(run.created_at, zone)}`} truncate>
        {formatRelative(run.created_at, Date.now())}
      </TextLink>
    </Group>
  );
}

function FileHealth({ pipeline: { problems, error } }: { pipeline: Pipeline }) {
  const errors = problems.filter((problem) => problem.severity === "error");
  const first = errors[0]?.message ?? error ?? problems[0]?.message;
  if (!first) return <Text c="dimmed">No problems</Text>;
  return (
    <Group gap="xs" wrap="nowrap" title={first}>
      {errors.length || error ? (
        <StatusBadge status="error" label={counted(errors.length || 1, "error")} />
      ) : (
        <StatusBadge status="flagged" label={counted(problems.length, "warning")} />
      )}
      <Text c="dimmed" lineClamp={1} style={{ overflowWrap: "anywhere" }}>
        {first}
      </Text>
    </Group>
  );
}
