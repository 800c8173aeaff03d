import { Button, type ButtonProps } from "@mantine/core";
import { answer, api } from "../api/client";
import { useAction } from "../api/queries";
import { useDenial, useProject } from "../api/viewer";
import { ConfirmDialog } from "../components/ConfirmDialog";
import { Guarded } from "../components/Guarded";
import { TextLink } from "../components/TextLink";
import { notify } from "../lib/notify";
import { paths } from "../lib/paths";
import type { Trigger } from "./trigger";

export const addressOf = (trigger: Pick<Trigger, "id">) => ({ params: { path: { trigger_id: trigger.id } } });

/** Why the viewer may not edit or delete it. Switching it is another matter. */
export function useEditDenial(trigger: Trigger): string | undefined {
  const isInBundle = useProject().bundle && trigger.in_code && trigger.flag !== "not in file";
  return (
    useDenial()("CAN_MANAGE", trigger.pipeline) ??
    (isInBundle ? "Change it in the bundle: Tocsin never writes there" : undefined)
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
  const run = useAction(
    "No run was started",
    () => answer(api.POST("/api/v1/triggers/{trigger_id}/run", addressOf(trigger))),
    ({ id }) =>
      notify(
        <>
          {trigger.name} started <TextLink to={paths.run(id)}>run {id}</TextLink>
        </>,
      ),
  );
  return (
    <Guarded denial={denial("CAN_MANAGE_RUN", trigger.pipeline)}>
      <Button variant="default" {...look} onClick={() => run.isPending || run.mutate()}>
        Run@once
      </Button>
    </Guarded>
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
