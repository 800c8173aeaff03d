import { Button } from "@mantine/core";
import { Ban, CopyPlus, Network, RotateCcw } from "lucide-react";
import { Suspense, useState } from "react";
import { answer, api } from "../api/client";
import { useAction } from "../api/queries";
import { useDenial } from "../api/viewer";
import { lazyPart } from "../app/lazyPart";
import { ConfirmDialog } from "../components/ConfirmDialog";
import { Guarded } from "../components/Guarded";
import { LineageModal } from "../lineage/LineageModal";
import { hasEnded, type RunDetail } from "./queries";
import { RetryDialog } from "./RetryDialog";

const AgainDialog = lazyPart(() => import("./AgainDialog"));

export function RunActions({ run, chosenBlock }: { run: RunDetail; chosenBlock?: string }) {
  const denial = useDenial()("CAN_MANAGE_RUN", run.pipeline);
  const [dialog, open] = useState<"lineage" | "cancel" | "retry" | "again">();
  const close = () => open(undefined);
  const cancel = useAction("The run was not cancelled", () =>
    answer(api.POST("/api/v1/runs/{run_id}/cancel", { params: { path: { run_id: run.id } } })),
  );
  return (
    <>
      <Button variant="default" leftSection={<Network size={14} />} onClick={() => open("lineage")}>
        Lineage
      </Button>
      {hasEnded(run) && (
        <Guarded denial={denial} hint="As a new run, with other variables if you like">
          <Button variant="default" leftSection={<CopyPlus size={14} />} onClick={() => open("again")}>
            Run again
          </Button>
        </Guarded>
      )}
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
      <Suspense>{dialog === "again" && <AgainDialog run={run} onClose={close} />}</Suspense>
      {dialog === "retry" && <RetryDialog run={run} chosenBlock={chosenBlock} onClose={close} />}
    </>
  );
}
