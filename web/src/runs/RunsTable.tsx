import { Group, Text } from "@mantine/core";
import { CirclePlay } from "lucide-react";
import type { ReactNode } from "react";
import { answer, api } from "../api/client";
import { usePaged } from "../api/queries";
import type { paths as Routes } from "../api/schema";
import { useDenial } from "../api/viewer";
import { type Column, PagedTable } from "../components/DataTable";
import { EmptyState } from "../components/states";
import { TextLink } from "../components/TextLink";
import { Time } from "../components/Time";
import { DismissRun } from "../inputs/dismissing";
import { inputsInWords } from "../inputs/words";
import { paths } from "../lib/paths";
import { useDisplayZone } from "../lib/time";
import { Cause, originWord } from "./Cause";
import { Elapsed } from "./Elapsed";
import type { Run } from "./queries";
import { RunBadges } from "./RunBadges";
import classes from "./runs.module.css";
import { SelectionBar, useSelection } from "./selection";

export type RunFilter = NonNullable<Routes["/api/v1/runs"]["get"]["parameters"]["query"]>;

interface Props {
  filter: RunFilter;
  pageSize?: number;
  label?: string;
  empty?: ReactNode;
}

/** Runs, newest first. What the filter fixes gets no column. */
export function RunsTable({ filter, pageSize, label = "Runs", empty }: Props) {
  const paged = usePaged(
    ["runs", filter],
    (paging, signal) =>
      answer(api.GET("/api/v1/runs", { params: { query: { ...filter, ...paging } }, signal })),
    { limit: pageSize },
  );
  const selection = useSelection(filter, paged.query.data?.items ?? []);
  // A short list is a glance at the latest, and has no room for more.
  const selects = !useDenial()("CAN_MANAGE_RUN", filter.pipeline ?? undefined) && !pageSize;
  const columns: (Column<Run> | false)[] = [
    {
      title: "Run",
      width: 70,
      header: (
        <Group gap="xs" wrap="nowrap">
          {selects && selection.ofPage}
          Run
        </Group>
      ),
      cell: (run) => (
        <Group gap="xs" wrap="nowrap">
          {selects && selection.of(run)}
          <TextLink to={paths.run(run.id)} fw={500} aria-label={`Run ${run.id}`}>
            {run.id}
          </TextLink>
        </Group>
      ),
    },
    { title: "Status", width: 120, cell: (run) => <RunBadges run={run} /> },
    !(filter.pipeline || filter.trigger_id || filter.backfill_id) && {
      title: "Pipeline",
      cell: (run) => (
        <div className={classes.short}>
          <TextLink to={paths.pipeline(run.pipeline)}>{run.pipeline}</TextLink>
        </div>
      ),
    },
    !(filter.backfill_id || filter.parent_run_id) && {
      title: "Cause",
      cell: (run) => (
        <div className={classes.short}>
          {filter.trigger_id ? originWord(run.origin) : <Cause run={run} />}
          {run.started_by && (
            <Text span c="dimmed">
              {" "}
              by {run.started_by}
            </Text>
          )}
        </div>
      ),
    },
    { title: "Execution date", cell: (run) => <ExecutionDate run={run} /> },
    // A trigger's page is narrower, and needs the room for the reason. Its decisions say when it fired.
    !filter.trigger_id && { title: "Started", cell: (run) => <Time value={run.started_at} /> },
    {
      title: "Duration",
      align: "right",
      cell: (run) => (
        <div className={classes.short}>
          <Elapsed from={run.started_at} to={run.finished_at} />
        </div>
      ),
    },
    {
      title: "Reason",
      width: "30%",
      cell: (run) => (
        <Group gap="xs" wrap="nowrap">
          <Reason run={run} />
          {!filter.trigger_id && inputsInWords(run.owed) && (
            <DismissRun run={run} size="compact-xs" flex="none" />
          )}
        </Group>
      ),
    },
  ];
  return (
    <>
      <SelectionBar selection={selection} />
      <PagedTable
        label={label}
        paged={paged}
        columns={columns.filter((column) => column !== false)}
        rowKey={(run) => run.id}
        empty={empty ?? <EmptyState title="No runs yet" icon={CirclePlay} />}
      />
    </>
  );
}

/** In another zone than the run's, the time alone may seem to be of the day before or after. */
function ExecutionDate({ run }: { run: Run }) {
  const zone = useDisplayZone();
  return (
    <>
      <Time value={run.execution_date} />
      {run.timezone !== zone && (
        <Text size="xs" c="dimmed" className={classes.short}>
          {run.ds} in {run.timezone}
        </Text>
      )}
    </>
  );
}

function Reason({ run: { reason, superseded_by } }: { run: Run }) {
  return (
    <div style={{ flex: 1 }}>
      {superseded_by && (
        <div className={classes.short}>
          Superseded by{" "}
          <TextLink to={paths.run(superseded_by)} underline="always">
            run {superseded_by}
          </TextLink>
        </div>
      )}
      <Text c="dimmed" className={classes.filling} title={reason ?? undefined}>
        {reason}
      </Text>
    </div>
  );
}
