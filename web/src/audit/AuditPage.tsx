import { PageHeader } from "../components/PageHeader";
import { ChoiceFilter, FilterBar, PipelineFilter, TextFilter, useFilters } from "../forms/filters";
import { type AuditFilter, AuditTable } from "./AuditTable";

export function Component() {
  const { values, bind, clear } = useFilters("pipeline", "subject", "actor");
  return (
    <>
      <PageHeader title="Audit log" />
      <FilterBar clear={clear}>
        <PipelineFilter {...bind("pipeline")} />
        <ChoiceFilter
          label="Subject"
          all="All subjects"
          choices={[
            "trigger",
            "pipeline",
            "run",
            "backfill",
            "state",
            "user",
            "token",
            "grant",
            "project",
            "login",
          ]}
          {...bind("subject")}
        />
        <TextFilter label="Who" placeholder="Who, by full name" {...bind("actor")} />
      </FilterBar>
      <AuditTable filter={values as AuditFilter} />
    </>
  );
}
