import { Button, type ButtonProps } from "@mantine/core";
import { Suspense, useState } from "react";
import { answer, api } from "../api/client";
import { useAction } from "../api/queries";
import { useDenial, useProject } from "../api/viewer";
import { lazyPart } from "../app/lazyPart";
import { ConfirmDialog } from "../components/ConfirmDialog";
import { Guarded } from "../components/Guarded";
import { TextLink } from "../components/TextLink";
import { isWithin, refusedFields } from "../forms/refusal";
import { notify } from "../lib/notify";
import { paths } from "../lib/paths";
import type { Trigger } from "./trigger";

const RunOnceDialog = lazyPart(() => import("./RunOnceDialog"));

export const addressOf = (trigger: Pick<Trigger, "id">) => ({ params: { path: { trigger_id: trigger.id } } });

/** Where a pipeline's triggers are defined, if that is a place that Tocsin never writes to. */
export function useUnwrittenSource(of: { defined_in: string | null } | undefined): string | undefined {
  return useProject().bundle ? "the bundle" : (of?.defined_in ?? undefined);
}

/** Why the viewer may not edit or delete it. Switching it is another matter. */
export function useEditDenial(trigger: Trigger): string | undefined {
  const source = useUnwrittenSource(trigger);
  const isThere = source && trigger.in_code && trigger.flag !== "not in file";
  return (
    useDenial()("CAN_MANAGE", trigger.pipeline) ??
    (isThere ? `Change it in ${source}: Tocsin never writes there` : undefined)
  );
}

export function useSwitch(trigger: Trigger) {
  return useAction(`${trigger.name} was not switched`, (on: boolean) =>
    answer(
      api.PATCH("/api/v1/triggers/{trigger_id}", {
        ...addressOf(trigger),
        body: { status: on ? "active" : "inactive" } as never, // The document describes a whole definition.
      }),
    ),
  );
}

export function useSaveInCode(trigger: Trigger) {
  return useAction(
    "It was not saved in code",
    () => answer(api.POST("/api/v1/triggers/{trigger_id}/save_in_code", addressOf(trigger))),
    () => notify(`Saved in the triggers.yaml of ${trigger.pipeline}`),
  );
}

export function RunOnce({ trigger, ...look }: { trigger: Trigger } & ButtonProps) {
  const denial = useDenial();
  const [needsVariables, setNeedsVariables] = useState(false);
  const run = useAction(
    "No run was started",
    () =>
      answer(api.POST("/api/v1/triggers/{trigger_id}/run", addressOf(trigger))).catch((error) => {
        if (!Object.keys(refusedFields(error)).some((key) => isWithin(key, "variables"))) throw error;
        setNeedsVariables(true);
      }),
    (made) =>
      made &&
      notify(
        <>
          {trigger.name} started <TextLink to={paths.run(made.id)}>run {made.id}</TextLink>
        </>,
      ),
  );
  return (
    <>
      <Guarded denial={denial("CAN_MANAGE_RUN", trigger.pipeline)}>
        <Button variant="default" {...look} onClick={() => run.isPending || run.mutate()}>
          Run@once
        </Button>
      </Guarded>
      <Suspense>
        {needsVariables && <RunOnceDialog trigger={trigger} onClose={() => setNeedsVariables(false)} />}
      </Suspense>
    </>
  );
}

interface DeleteProps {
  trigger: Trigger;
  opened: boolean;
  onClose: () => void;
  onDeleted?: () => void;
}

export function DeleteDialog({ trigger, opened, onClose, onDeleted }: DeleteProps) {
  const remove = useAction(
    `${trigger.name} was not deleted`,
    () => answer(api.DELETE("/api/v1/triggers/{trigger_id}", addressOf(trigger))),
    () => {
      notify(`${trigger.name} was deleted`);
      onClose();
      onDeleted?.();
    },
  );
  return (
    <ConfirmDialog
      opened={opened}
      title="Delete this trigger?"
      danger
      busy={remove.isPending}
      onConfirm={() => remove.mutate()}
      onClose={onClose}
    >
      <b>{trigger.name}</b> of {trigger.pipeline} will be deleted
      {trigger.in_code && trigger.flag !== "not in file" && ", and taken out of triggers.yaml"}. Its runs
      stay.
    </ConfirmDialog>
  );
}
