import { SearchX } from "lucide-react";
import { PageHeader } from "../components/PageHeader";
import { EmptyState } from "../components/states";
import { ChoiceFilter, FilterBar, PipelineFilter, useFilters } from "../forms/filters";
import { DateFilter } from "./DateFilter";
import { RUN_STATUSES } from "./queries";
import { type RunFilter, RunsTable } from "./RunsTable";

const ORIGINS = [
  "schedule",
  "api",
  "manual",
  "backfill",
  "file_arrival",
  "table_update",
  "dependency",
  "run_after",
];

export function Component() {
  const { values, bind, clear } = useFilters("pipeline", "status", "origin", "since", "until");
  return (
    <>
      <PageHeader title="Runs" />
      <FilterBar clear={clear}>
        <PipelineFilter {...bind("pipeline")} />
        <ChoiceFilter label="Status" all="All statuses" choices={RUN_STATUSES} {...bind("status")} />
        <ChoiceFilter label="Origin" all="All origins" choices={ORIGINS} {...bind("origin")} />
        <DateFilter since={bind("since")} until={bind("until")} />
      </FilterBar>
      <RunsTable
        filter={values as RunFilter}
        empty={clear && <EmptyState title="No run matches these filters" icon={SearchX} />}
      />
    </>
  );
}
