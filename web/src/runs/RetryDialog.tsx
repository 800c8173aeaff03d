import { Modal, NativeSelect, Radio, Stack, Text } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { answer, api } from "../api/client";
import { refetchShown } from "../api/queries";
import { DialogButtons } from "../forms/DialogButtons";
import { sending } from "../forms/submitting";
import { Forcible } from "./Forcible";
import type { RunDetail } from "./queries";

interface Props {
  run: RunDetail;
  chosenBlock?: string;
  onClose: () => void;
}

export function RetryDialog({ run, chosenBlock, onClose }: Props) {
  const isCompleted = run.status === "completed";
  const [scope, setScope] = useState(isCompleted ? "all" : "failed");
  // A block without a kind has been removed from the pipeline.
  const names = run.blocks.filter(({ kind }) => kind).map(({ name }) => name);
  const stoppedAt = ["failed", "cancelled"].map(
    (wanted) => run.blocks.find(({ status }) => status === wanted)?.name,
  );
  const [block, setBlock] = useState(
    [chosenBlock, ...stoppedAt].find((name) => name && names.includes(name)) ?? names[0],
  );
  const body = scope === "from" ? { from_block: block } : { blocks: scope };
  const retry = useMutation({
    mutationFn: (force: boolean) =>
      answer(
        api.POST("/api/v1/runs/{run_id}/retry", {
          params: { path: { run_id: run.id } },
          body: { ...body, force } as never,
        }),
      ),
    onSuccess: onClose,
    onSettled: refetchShown,
  });
  return (
    <Modal opened onClose={onClose} title={`Retry run ${run.id}`}>
      <Stack component="form" gap="sm" {...sending(retry, false)}>
        <Text c="dimmed">
          It keeps its execution date, variables and event, less any input that was dismissed alone or that a
          later run has taken over. Earlier attempts keep their logs.
        </Text>
        <Radio.Group label="What to run again" labelProps={{ mb: 6 }} value={scope} onChange={setScope}>
          <Stack gap="xs">
            <Radio size="xs" value="failed" label="Blocks that did not complete" disabled={isCompleted} />
            <Radio size="xs" value="all" label="All blocks" />
            <Radio size="xs" value="from" label="From a block on" />
          </Stack>
        </Radio.Group>
        {scope === "from" && (
          <NativeSelect
            ml={28}
            label="First block"
            description="It runs again, with all after it and any that did not complete."
            data={names}
            value={block}
            onChange={(event) => setBlock(event.target.value)}
          />
        )}

        <Forcible
          error={retry.error}
          title="Not retried:"
          label="Force retry"
          force={() => retry.mutate(true)}
        />
        <DialogButtons onClose={onClose} data-autofocus loading={retry.isPending}>
          Retry
        </DialogButtons>
      </Stack>
    </Modal>
  );
}
