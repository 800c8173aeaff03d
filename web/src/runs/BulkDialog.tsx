import { Button, Checkbox, Group, Modal, Stack, Text } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { answer, api, type Schemas } from "../api/client";
import { refetchShown } from "../api/queries";
import { type Column, DataTable, Pager, usePagesOf } from "../components/DataTable";
import { StatusBadge } from "../components/StatusBadge";
import { Loaded } from "../components/states";
import { TextLink } from "../components/TextLink";
import { Refusal } from "../forms/refusal";
import { paths } from "../lib/paths";
import { counted, grouped, sentenceCase } from "../lib/words";
import { isForcible, withoutOption } from "./Forcible";
import type { RunFilter } from "./RunsTable";

type Action = Schemas["BulkAction"];
type Result = Schemas["BulkResult"];

const RUNS_PER_REQUEST = 100;
const DONE: Record<Action, string> = { retry: "Retried", cancel: "Cancelled", dismiss: "Dismissed" };
const EFFECTS: Record<Action, string> = {
  retry: "Each runs again the blocks that did not complete, the oldest run first.",
  cancel: "Their running blocks are stopped, and so are the runs that they started.",
  dismiss: "This gives up the input that they owe. No later run is given it.",
};

interface Props {
  action: Action;
  filter: RunFilter;
  /** Without them, all that match. */
  ids?: number[];
  onClose: (hasActed: boolean) => void;
}

/** Counts first, and then acts on just those runs. */
export default function BulkDialog({ action, filter, ids, onClose }: Props) {
  const [options, setOptions] = useState<{ blocks?: "all"; force?: boolean }>({});
  const [done, setDone] = useState(new Map<number, Result>());
  const send = (rest: object) =>
    answer(api.POST("/api/v1/runs/bulk", { body: { action, filter, ...options, ...rest } as never }));
  const plan = useQuery({
    queryKey: ["bulk", action, filter, ids, options],
    queryFn: () => send({ ids, dry_run: true }),
    gcTime: 0,
    staleTime: Number.POSITIVE_INFINITY,
    meta: { live: false },
  });
  const planned = plan.data?.results ?? [];
  const due = planned.filter(({ id, ok }) => ok && !done.has(id)).map(({ id }) => id);
  const act = useMutation({
    async mutationFn() {
      for (let first = 0; first < due.length; first += RUNS_PER_REQUEST) {
        const { results } = await send({ ids: due.slice(first, first + RUNS_PER_REQUEST) });
        setDone((before) => new Map([...before, ...results.map((each) => [each.id, each] as const)]));
      }
    },
    onSettled: () => void refetchShown(),
  });
  const isOver = done.size > 0 && due.length === 0;
  const close = () => act.isPending || onClose(done.size > 0);
  const succeeded = [...done.values()].filter(({ ok }) => ok).length;
  return (
    <Modal opened size="xl" onClose={close} title={`${sentenceCase(action)} runs`}>
      <Stack gap="sm">
        {action === "retry" && act.isIdle && (
          <Checkbox
            size="xs"
            label="Run all blocks again, also of runs that completed"
            checked={options.blocks === "all"}
            onChange={({ target }) => setOptions({ ...options, blocks: target.checked ? "all" : undefined })}
          />
        )}
        {act.isIdle && (options.force || planned.some(({ reason }) => isForcible(reason))) && (
          <Checkbox
            size="xs"
            label="Force the retry of superseded runs, which could undo later work"
            checked={Boolean(options.force)}
            onChange={({ target }) => setOptions({ ...options, force: target.checked })}
          />
        )}
        <Loaded query={plan}>
          {({ count }) => (
            <>
              <Text role="status">
                <b>
                  {done.size > 0 ? `${DONE[action]} ${grouped(succeeded)}` : grouped(count)} of{" "}
                  {counted(planned.length, "run")}
                </b>
                {done.size > 0
                  ? "."
                  : ` will be ${DONE[action].toLowerCase()}. ${count ? EFFECTS[action] : ""}`}
              </Text>
              <Results action={action} planned={planned} done={done} />
            </>
          )}
        </Loaded>
        <Refusal error={act.error} />
        <Group justify="flex-end" gap="xs">
          <Button variant="default" onClick={close} disabled={act.isPending} data-autofocus>
            {isOver ? "Done" : "Not now"}
          </Button>
          {!isOver && (
            <Button
              color={action === "retry" ? undefined : "red"}
              disabled={due.length === 0}
              loading={act.isPending}
              onClick={() => act.mutate()}
            >
              {sentenceCase(action)} {counted(due.length, "run")}
            </Button>
          )}
        </Group>
      </Stack>
    </Modal>
  );
}

/** Those that are passed over come first. */
function Results({
  action,
  planned,
  done,
}: {
  action: Action;
  planned: Result[];
  done: Map<number, Result>;
}) {
  const all = planned
    .map((each) => done.get(each.id) ?? each)
    .toSorted((one, other) => Number(one.ok) - Number(other.ok));
  const { rows, paged } = usePagesOf(all, "");
  const columns: Column<Result>[] = [
    { title: "Run", width: 60, cell: ({ id }) => <TextLink to={paths.run(id)}>{id}</TextLink> },
    { title: "Pipeline", cell: ({ pipeline }) => pipeline },
    {
      title: "Result",
      cell: ({ id, ok, reason }) => (
        <>
          {ok ? (
            <StatusBadge
              status={done.has(id) ? "completed" : "planned"}
              label={done.has(id) ? DONE[action] : `To ${action}`}
            />
          ) : (
            <StatusBadge status="skipped" label="Passed over" />
          )}{" "}
          {reason && withoutOption(reason)}
        </>
      ),
    },
  ];
  return (
    <div>
      <DataTable
        label="Results"
        columns={columns}
        rows={rows}
        rowKey={({ id }) => id}
        empty={<Text p="sm">No run needs it.</Text>}
      />
      <Pager paged={paged} />
    </div>
  );
}
