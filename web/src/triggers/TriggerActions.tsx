import { ActionIcon, Button, Group, Menu } from "@mantine/core";
import { CalendarCog, Ellipsis, FileCode, KeyRound, Pause, Pencil, Play, Trash2 } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import { answer, api } from "../api/client";
import { useAction } from "../api/queries";
import { useDenial } from "../api/viewer";
import { ConfirmDialog } from "../components/ConfirmDialog";
import { Guarded } from "../components/Guarded";
import { Replay } from "../inputs/Replay";
import { notify } from "../lib/notify";
import { paths } from "../lib/paths";
import {
  addressOf,
  DeleteDialog,
  RunOnce,
  useEditDenial,
  useSaveInCode,
  useSwitch,
  useUnwrittenSource,
} from "./actions";
import RunOnceDialog from "./RunOnceDialog";
import type { Trigger } from "./trigger";

export function TriggerActions({ trigger }: { trigger: Trigger }) {
  const navigate = useNavigate();
  const denial = useDenial()("CAN_MANAGE", trigger.pipeline);
  const editDenial = useEditDenial(trigger);
  const source = useUnwrittenSource(trigger);
  const [question, ask] = useState<"delete" | "rotate">();
  const dismiss = () => ask(undefined);
  const turn = useSwitch(trigger);
  const save = useSaveInCode(trigger);
  const rotate = useAction(
    "The token was not rotated",
    () => answer(api.POST("/api/v1/triggers/{trigger_id}/rotate_token", addressOf(trigger))),
    () => {
      dismiss();
      notify("The trigger has a new URL");
    },
  );
  const isActive = trigger.status === "active";
  const isInFile = trigger.in_code && trigger.flag !== "not in file";
  return (
    <>
      <Group gap={2} wrap="nowrap">
        <RunOnce trigger={trigger} />
        <RunWithOptions trigger={trigger} />
      </Group>
      <Replay trigger={trigger} />
      <Guarded denial={denial}>
        <Button
          variant={isActive ? "default" : "filled"}
          leftSection={isActive ? <Pause size={14} /> : <Play size={14} />}
          onClick={() => turn.mutate(!isActive)}
        >
          {isActive ? "Disable trigger" : "Enable trigger"}
        </Button>
      </Guarded>
      {!isInFile && !source && (
        <Guarded denial={denial} hint="Write it to the pipeline's triggers.yaml">
          <Button variant="default" leftSection={<FileCode size={14} />} onClick={() => save.mutate()}>
            Save in code
          </Button>
        </Guarded>
      )}
      <Guarded denial={editDenial}>
        <Button
          variant="default"
          leftSection={<Pencil size={14} />}
          onClick={() => navigate(paths.editTrigger(trigger.pipeline, trigger.id))}
        >
          Edit
        </Button>
      </Guarded>
      <Menu position="bottom-end">
        <Menu.Target>
          <ActionIcon variant="default" size={30} aria-label="More actions">
            <Ellipsis size={16} />
          </ActionIcon>
        </Menu.Target>
        <Menu.Dropdown>
          {trigger.type === "api" && (
            <Guarded denial={denial}>
              <Menu.Item leftSection={<KeyRound size={14} />} onClick={() => ask("rotate")}>
                Rotate token
              </Menu.Item>
            </Guarded>
          )}
          <Guarded denial={editDenial}>
            <Menu.Item color="red" leftSection={<Trash2 size={14} />} onClick={() => ask("delete")}>
              Delete
            </Menu.Item>
          </Guarded>
        </Menu.Dropdown>
      </Menu>
      <ConfirmDialog
        opened={question === "rotate"}
        title="Rotate the token?"
        confirmLabel="Rotate"
        danger
        busy={rotate.isPending}
        onConfirm={() => rotate.mutate()}
        onClose={dismiss}
      >
        The trigger gets a new URL, and the present one stops working at once.
      </ConfirmDialog>
      <DeleteDialog
        trigger={trigger}
        opened={question === "delete"}
        onClose={dismiss}
        onDeleted={() => navigate(paths.pipelineTriggers(trigger.pipeline), { replace: true })}
      />
    </>
  );
}

function RunWithOptions({ trigger }: { trigger: Trigger }) {
  const denial = useDenial()("CAN_MANAGE_RUN", trigger.pipeline);
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Guarded denial={denial} hint="Run once for a date, or with other options">
        <ActionIcon
          variant="default"
          size={30}
          aria-label="Run once with options"
          onClick={() => setOpen(true)}
        >
          <CalendarCog size={15} />
        </ActionIcon>
      </Guarded>
      {isOpen && <RunOnceDialog trigger={trigger} onClose={() => setOpen(false)} />}
    </>
  );
}
