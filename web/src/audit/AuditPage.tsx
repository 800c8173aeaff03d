import { TextInput } from "@mantine/core";
import { useState } from "react";
import { PageHeader } from "../components/PageHeader";
import { ChoiceFilter, FilterBar, PipelineFilter, useFilters } from "../forms/filters";
import { useSettled } from "../forms/useSettled";
import { type AuditFilter, AuditTable } from "./AuditTable";

export function Component() {
  const { values, bind, clear } = useFilters("pipeline", "subject");
  const [typed, setTyped] = useState("");
  const [actor] = useSettled(typed.trim());
  return (
    <>
      <PageHeader title="Audit log" />
      <FilterBar clear={clear}>
        <PipelineFilter {...bind("pipeline")} />
        <ChoiceFilter
          label="Subject"
          all="All subjects"
          choices={["trigger", "pipeline", "run", "state", "user", "token", "grant", "project", "login"]}
          {...bind("subject")}
        />
        <TextInput
          size="xs"
          aria-label="Who"
          placeholder="Who, by full name"
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
      </FilterBar>
      <AuditTable filter={{ ...(values as AuditFilter), actor: actor || undefined }} />
    </>
  );
}
