import { Button } from "@mantine/core";
import { History, Plus } from "lucide-react";
import { useNavigate } from "react-router";
import { answer, api } from "../api/client";
import { usePaged } from "../api/queries";
import { useDenial } from "../api/viewer";
import { type Column, PagedTable } from "../components/DataTable";
import { Guarded } from "../components/Guarded";
import { PageHeader } from "../components/PageHeader";
import { StatusBadge } from "../components/StatusBadge";
import { EmptyState } from "../components/states";
import { TextLink } from "../components/TextLink";
import { Time } from "../components/Time";
import { FilterBar, PipelineFilter, useFilters } from "../forms/filters";
import { paths } from "../lib/paths";
import { type Backfill, Progress, titleOf } from "./Progress";
import { rangeOf } from "./range";

const COLUMNS: Column<Backfill>[] = [
  {
    title: "Backfill",
    cell: (backfill) => (
      <TextLink to={paths.backfill(backfill.id)} fw={500}>
        {titleOf(backfill)}
      </TextLink>
    ),
  },
  { title: "Status", cell: ({ status }) => <StatusBadge status={status} /> },
  {
    title: "Pipeline",
    cell: ({ pipeline, pipelines }) => {
      const [first, ...others] = pipeline
        ? [pipeline, ...pipelines.filter((name) => name !== pipeline)]
        : pipelines;
      return (
        <>
          {first && <TextLink to={paths.pipeline(first)}>{first}</TextLink>}
          {others.length > 0 && ` and ${others.length} more`}
        </>
      );
    },
  },
  { title: "Range", cell: rangeOf },
  { title: "Progress", width: 290, cell: (backfill) => <Progress backfill={backfill} /> },
  { title: "Created", cell: ({ created_at }) => <Time value={created_at} seconds={false} /> },
];

export function Component() {
  const navigate = useNavigate();
  const { values, bind, clear } = useFilters("pipeline");
  const denial = useDenial()("CAN_MANAGE_RUN", values.pipeline);
  const paged = usePaged(["backfills", values], (paging, signal) =>
    answer(api.GET("/api/v1/backfills", { params: { query: { ...values, ...paging } }, signal })),
  );
  const create = (
    <Guarded denial={denial}>
      <Button
        leftSection={<Plus size={14} />}
        onClick={() => navigate(`/backfills/new?${new URLSearchParams(values)}`)}
      >
        New backfill
      </Button>
    </Guarded>
  );
  const empty = (
    <EmptyState title="No backfills" icon={History}>
      A backfill runs a pipeline once for each slot in a range of past dates.
    </EmptyState>
  );
  return (
    <>
      <PageHeader title="Backfills" actions={create} />
      <FilterBar clear={clear}>
        <PipelineFilter {...bind("pipeline")} />
      </FilterBar>
      <PagedTable label="Backfills" paged={paged} columns={COLUMNS} rowKey={({ id }) => id} empty={empty} />
    </>
  );
}
