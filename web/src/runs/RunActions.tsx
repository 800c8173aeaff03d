import { Button, Group, Modal, NativeSelect, Radio, Stack, Text } from "@mantine/core";
import { Ban, Network, RotateCcw } from "lucide-react";
import { useState } from "react";
import { answer, api } from "../api/client";
import { useAction } from "../api/queries";
import { useDenial } from "../api/viewer";
import { ConfirmDialog } from "../components/ConfirmDialog";
import { Guarded } from "../components/Guarded";
import { LineageModal } from "../lineage/LineageModal";
import { hasEnded, type RunDetail } from "./queries";

export function RunActions({ run, chosenBlock }: { run: RunDetail; chosenBlock?: string }) {
  const denial = useDenial()("CAN_MANAGE_RUN", run.pipeline);
  const [dialog, open] = useState<"lineage" | "cancel" | "retry">();
  const close = () => open(undefined);
  const cancel = useAction("The run was not cancelled", () =>
    answer(api.POST("/api/v1/runs/{run_id}/cancel", { params: { path: { run_id: run.id } } })),
  );
  return (
    <>
      <Button variant="default" leftSection={<Network size={14} />} onClick={() => open("lineage")}>
        Lineage
      </Button>
      <Guarded denial={denial}>
        {hasEnded(run) ? (
          <Button leftSection={<RotateCcw size={14} />} onClick={() => open("retry")}>
            Retry
          </Button>
        ) : (
          <Button variant="default" leftSection={<Ban size={14} />} onClick={() => open("cancel")}>
            Cancel run
          </Button>
        )}
      </Guarded>
      {dialog === "lineage" && <LineageModal runId={run.id} onClose={close} />}
      <ConfirmDialog
        opened={dialog === "cancel"}
        title={`Cancel run ${run.id}?`}
        cancelLabel="No"
        danger
        busy={cancel.isPending}
        onConfirm={() => cancel.mutate(undefined, { onSettled: close })}
        onClose={close}
      >
        Its running blocks are stopped, and so are the runs that it started.
      </ConfirmDialog>
      <Modal opened={dialog === "retry"} onClose={close} title={`Retry run ${run.id}`}>
        <Retry run={run} chosenBlock={chosenBlock} close={close} />
      </Modal>
    </>
  );
}

function Retry({ run, chosenBlock, close }: { run: RunDetail; chosenBlock?: string; close: () => void }) {
  const isCompleted = run.status === "completed";
  const [scope, setScope] = useState(isCompleted ? "all" : "failed");
  const [block, setBlock] = useState(chosenBlock ?? run.blocks[0]?.name);
  const body = scope === "from" ? { from_block: block } : { blocks: scope };
  const retry = useAction(
    "The run was not retried",
    () =>
      answer(
        api.POST("/api/v1/runs/{run_id}/retry", {
          params: { path: { run_id: run.id } },
          body: body as never,
        }),
      ),
    close,
  );
  return (
    <Stack gap="sm">
      <Text c="dimmed">
        It keeps its execution date, variables and event. Earlier attempts keep their logs.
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
          data={run.blocks.map((each) => each.name)}
          value={block}
          onChange={(event) => setBlock(event.target.value)}
        />
      )}
      <Group justify="flex-end" gap="xs">
        <Button variant="default" onClick={close}>
          Cancel
        </Button>
        <Button loading={retry.isPending} onClick={() => retry.mutate()}>
          Retry
        </Button>
      </Group>
    </Stack>
  );
}
