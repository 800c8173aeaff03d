import { Button, Group, Stack, Text } from "@mantine/core";
import { useState } from "react";
import { answer, api, hasCode, type Schemas } from "../api/client";
import { usePaged } from "../api/queries";
import { useDenial } from "../api/viewer";
import { type Column, PagedTable } from "../components/DataTable";
import { Guarded } from "../components/Guarded";
import { EmptyState } from "../components/states";
import { TextLink } from "../components/TextLink";
import { Time } from "../components/Time";
import { Panel } from "../forms/layout";
import { paths } from "../lib/paths";
import { sentenceCase } from "../lib/words";
import { type RunDetail, useRun } from "../runs/queries";
import { RetryDialog } from "../runs/RetryDialog";
import { positionOf, previousOf, type Table } from "../runs/RunEvent";
import type { Trigger } from "../triggers/trigger";
import { parseExactly } from "../variables/exact";
import { DismissAll, DismissFile, DismissRun } from "./dismissing";
import { Replay } from "./Replay";
import { inputsInWords, NOUNS } from "./words";

type Input = Schemas["InputView"];

const OWED_PER_PAGE = 5; // They stand above the tabs.
const ON_ONE_LINE = { whiteSpace: "nowrap" } as const;

const COLUMNS: Column<Input>[] = [
  {
    title: "Kind",
    width: 1,
    cell: ({ kind }) => <span style={ON_ONE_LINE}>{sentenceCase(NOUNS[kind])}</span>,
  },
  { title: "Input", cell: (input) => <Name input={input} /> },
  { title: "Came", width: 1, cell: ({ arrived_at }) => <Time value={arrived_at} seconds={false} /> },
];

/** What can be done with one input, apart from the others of its run. */
function alone(trigger: Trigger): Column<Input> {
  return {
    title: "Alone",
    width: 1,
    cell(input) {
      const isOwed = input.state === "owed";
      const table = input.details as Table;
      const range = {
        table: input.name,
        after: String(previousOf(table) ?? ""),
        up_to: String(positionOf(table) ?? ""),
      };
      const [name, chosen] =
        input.kind === "file" ? [input.details.path, { files: input.name }] : [input.name, range];
      return (
        <Group gap={6} wrap="nowrap">
          {isOwed && ["file", "range"].includes(input.kind) && (
            <Replay trigger={trigger} chosen={chosen} size="compact-xs" aria-label={`Replay ${name}`} />
          )}
          {input.kind === "file" && <DismissFile trigger={trigger} file={input} />}
        </Group>
      );
    },
  };
}

function useInputs(trigger: Trigger, state: "owed" | "pending", limit?: number) {
  return usePaged(
    ["inputs", trigger.id, state],
    async (paging, signal) => {
      const params = { path: { trigger_id: trigger.id }, query: { state, ...paging } };
      return parseExactly<Schemas["Page_InputView_"]>(
        await answer(api.GET("/api/v1/triggers/{trigger_id}/inputs", { params, parseAs: "text", signal })),
      );
    },
    { limit },
  );
}

export function OwedInputs({ trigger }: { trigger: Trigger }) {
  const paged = useInputs(trigger, "owed", OWED_PER_PAGE);
  const [toRetry, setToRetry] = useState<RunDetail>();
  const run: Column<Input> = {
    title: "Run",
    width: 1,
    cell: ({ run_id }) => run_id && <OwingRun id={run_id} retry={setToRetry} />,
  };
  return (
    <Panel
      title="Owed input"
      description={`Failed or cancelled runs have left ${inputsInWords(trigger.owed)} unprocessed.`}
      action={<DismissAll trigger={trigger} />}
    >
      <div>
        <PagedTable
          label="Owed input"
          paged={paged}
          columns={[...COLUMNS, alone(trigger), run]}
          rowKey={({ id }) => id}
          empty={<EmptyState title="Nothing more is owed" />}
        />
      </div>
      {toRetry && <RetryDialog run={toRetry} onClose={() => setToRetry(undefined)} />}
    </Panel>
  );
}

export function PendingInputs({ trigger }: { trigger: Trigger }) {
  const paged = useInputs(trigger, "pending");
  const slot: Column<Input> = {
    title: "Counts for",
    width: 1,
    cell: ({ slot }) => <Time value={slot} seconds={false} />,
  };
  return (
    <Stack gap="xs">
      {Boolean(paged.query.data?.items.length) && (
        <Group justify="space-between">
          <Text c="dimmed">It has come, and no run holds it yet.</Text>
          <DismissAll trigger={trigger} waiting />
        </Group>
      )}
      <div>
        <PagedTable
          label="Pending input"
          paged={paged}
          columns={[...COLUMNS, ...(trigger.type === "schedule" ? [slot] : []), alone(trigger)]}
          rowKey={({ id }) => id}
          empty={<EmptyState title="No input waits for a run" />}
        />
      </div>
    </Stack>
  );
}

function Name({ input: { kind, name, details } }: { input: Input }) {
  const table = details as Table;
  const from = previousOf(table);
  const note =
    kind === "range" && `${from == null ? "Up" : `After ${from}, up`} to ${positionOf(table) ?? "its end"}`;
  return (
    <div style={{ overflowWrap: "anywhere" }}>
      <span title={name}>{kind === "file" ? String(details.path) : name}</span>
      <Text size="xs" c="dimmed">
        {[note, details.replaced && "Replaced"].filter(Boolean).join(" · ")}
      </Text>
    </div>
  );
}

/** Both buttons act on all that the run owes. */
function OwingRun({ id, retry }: { id: number; retry: (run: RunDetail) => void }) {
  const { data: run, error } = useRun(id);
  const denial = useDenial();
  if (hasCode(error, 404)) {
    return (
      <Text
        c="dimmed"
        style={ON_ONE_LINE}
        title="Retention has removed the run, so it cannot be retried. Dismiss all gives up its input."
      >
        Run {id} was pruned
      </Text>
    );
  }
  return (
    <Group gap={6} wrap="nowrap" style={ON_ONE_LINE}>
      <TextLink to={paths.run(id)} mr="auto">
        Run {id}
      </TextLink>
      {run && (
        <>
          <Guarded denial={denial("CAN_MANAGE_RUN", run.pipeline)}>
            <Button
              variant="default"
              size="compact-xs"
              aria-label={`Retry run ${id}`}
              onClick={() => retry(run)}
            >
              Retry
            </Button>
          </Guarded>
          <DismissRun run={run} size="compact-xs" />
        </>
      )}
    </Group>
  );
}
