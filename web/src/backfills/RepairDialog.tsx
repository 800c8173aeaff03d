import { Button, Checkbox, Group, Modal, Stack, Text } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useNavigate } from "react-router";
import { answer, api } from "../api/client";
import { LoadingState } from "../components/states";
import { Refusal } from "../forms/refusal";
import { sending } from "../forms/submitting";
import { paths } from "../lib/paths";
import { counted } from "../lib/words";
import { Plan } from "./Plan";

export interface RepairSelection {
  start_datetime?: string;
  end_datetime?: string;
  timezone?: string;
  pipelines?: string[];
  /** Narrows the range. A `trigger_id` of 0 stands for a pipeline's slots that have no trigger. */
  slots?: { pipeline: string; trigger_id?: number | null; start: string; end: string }[];
}

interface Props<Selection> {
  selection: Selection;
  onClose: () => void;
}

/** Shows the plan for a selection, and starts it. Closed while there is none. */
export function RepairDialog({ selection, onClose }: Props<RepairSelection | null>) {
  return (
    selection && (
      <Modal opened onClose={onClose} title="Repair" size="lg">
        <Form selection={selection} onClose={onClose} />
      </Modal>
    )
  );
}

function Form({ selection, onClose }: Props<RepairSelection>) {
  const navigate = useNavigate();
  const [downstream, setDownstream] = useState(true);
  const body = { ...selection, downstream } as never;
  const preview = useQuery({
    queryKey: ["repair preview", body],
    queryFn: ({ signal }) => answer(api.POST("/api/v1/repairs/preview", { body, signal })),
    gcTime: 0,
    meta: { minIntervalMs: 10_000 },
  });
  const start = useMutation({
    mutationFn: () => answer(api.POST("/api/v1/repairs", { body })),
    onSuccess: ({ id }) => navigate(paths.backfill(id)),
  });
  const plan = preview.data;
  const toRun = plan ? plan.total - plan.held_back : 0;
  return (
    <Stack component="form" gap="sm" {...sending(start, undefined)}>
      <Text c="dimmed">
        Each failed, missing, owed and stale slot runs once, after those that it follows. What is mended
        meanwhile is passed over.
      </Text>
      <Checkbox
        size="xs"
        label="Also run the slots that depend on them"
        checked={downstream}
        onChange={(event) => setDownstream(event.target.checked)}
      />
      <div aria-live="polite">
        {preview.isPending && <LoadingState />}
        {plan && (plan.total ? <Plan plan={plan} /> : <Text fw={500}>Nothing to repair.</Text>)}
      </div>
      <Refusal error={start.error ?? preview.error} />
      <Group justify="flex-end" gap="xs">
        <Button variant="default" onClick={onClose}>
          Cancel
        </Button>
        <Button type="submit" disabled={!toRun} loading={start.isPending}>
          {toRun ? `Start ${counted(toRun, "run")}` : "Start"}
        </Button>
      </Group>
    </Stack>
  );
}
