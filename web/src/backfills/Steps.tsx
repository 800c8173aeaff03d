import { Text } from "@mantine/core";
import { SearchX } from "lucide-react";
import { answer, api, type Schemas } from "../api/client";
import { usePaged } from "../api/queries";
import { type Column, PagedTable } from "../components/DataTable";
import { StatusBadge } from "../components/StatusBadge";
import { EmptyState } from "../components/states";
import { TextLink } from "../components/TextLink";
import { ChoiceFilter, useFilters } from "../forms/filters";
import { Section } from "../forms/layout";
import { paths } from "../lib/paths";
import { sentenceCase } from "../lib/words";
import { SlotTime } from "./SlotTime";

export type Step = Schemas["StepView"];

const STATES = ["waiting", "started", "completed", "failed", "cancelled", "held_back", "passed_over"];
const LOOKS: Record<string, string> = { held_back: "blocked", passed_over: "excluded" };

export function whyOf({ cause, after }: Step): string {
  const more = after.length > 3 ? ` and ${after.length - 3} more` : "";
  return sentenceCase(cause) + (after.length ? `, after ${after.slice(0, 3).join(", ")}${more}` : "");
}

function StepBadge({ step: { state, run_status } }: { step: Step }) {
  const status = (state === "started" && run_status) || state;
  return <StatusBadge status={LOOKS[status] ?? status} label={sentenceCase(status)} />;
}

const COLUMNS: Column<Step>[] = [
  { title: "Step", width: 50, cell: ({ number }) => number },
  { title: "Status", cell: (step) => <StepBadge step={step} /> },
  {
    title: "Pipeline",
    cell: ({ pipeline }) => <TextLink to={paths.pipeline(pipeline)}>{pipeline}</TextLink>,
  },
  { title: "Slot", cell: (step) => <SlotTime slot={step.execution_date} zone={step.timezone} withZone /> },
  { title: "Why", cell: whyOf },
  {
    title: "Run",
    cell: ({ run_id, run_status }) =>
      run_id && run_status && <TextLink to={paths.run(run_id)}>{run_id}</TextLink>,
  },
  {
    title: "Reason",
    cell: ({ reason }) =>
      reason && (
        <Text inherit miw={220} lineClamp={3} style={{ whiteSpace: "normal", overflowWrap: "anywhere" }}>
          {reason}
        </Text>
      ),
  },
];

/** Of a repair, or of a backfill with its dependants. */
export function Steps({ id }: { id: number }) {
  const { values, bind } = useFilters("state");
  const state = values.state as Step["state"] | undefined;
  const paged = usePaged(["backfill steps", id, state], (paging, signal) =>
    answer(
      api.GET("/api/v1/backfills/{backfill_id}/steps", {
        params: { path: { backfill_id: id }, query: { state, ...paging } },
        signal,
      }),
    ),
  );
  return (
    <Section
      className=""
      title="Steps"
      action={<ChoiceFilter label="Status" all="All statuses" choices={STATES} {...bind("state")} />}
    >
      <PagedTable
        label="Steps"
        paged={paged}
        columns={COLUMNS}
        rowKey={({ number }) => number}
        empty={<EmptyState title={state ? "No step has that status" : "No steps"} icon={SearchX} />}
      />
    </Section>
  );
}
