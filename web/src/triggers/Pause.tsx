import { Button, Group, Modal, TextInput, type TextInputProps } from "@mantine/core";
import { useState } from "react";
import { answer, api, type Schemas } from "../api/client";
import { useAction } from "../api/queries";
import { useDenial, useProject } from "../api/viewer";
import { Guarded } from "../components/Guarded";
import { Notice } from "../components/Notice";
import { Time } from "../components/Time";
import { submitting } from "../forms/submitting";
import { addressOf, useEditDenial, useSaveInCode, useUnwrittenSource } from "./actions";
import type { Trigger } from "./trigger";

type Pause = Schemas["PauseView"];

export function PauseFacts({ pause }: { pause: Pause }) {
  return (
    <>
      By {pause.by}, at <Time value={pause.at} />
      {pause.note ? `: ${pause.note}` : "."}
    </>
  );
}

export function NoteInput(props: TextInputProps) {
  return <TextInput label="Note" description="Why, for whoever finds it paused" maxLength={500} {...props} />;
}

export function PauseNotice({ trigger, pause }: { trigger: Trigger; pause: Pause }) {
  const editDenial = useEditDenial(trigger);
  const save = useSaveInCode(trigger);
  const { write_files } = useProject();
  const source = useUnwrittenSource(trigger);
  const mend = !source && (
    <Guarded denial={editDenial}>
      <Button variant="default" size="compact-xs" onClick={() => save.mutate()}>
        {write_files ? "Write the pause to the file" : "Show the YAML"}
      </Button>
    </Guarded>
  );
  return (
    <>
      <Notice tone="quiet" title="Paused." action={<EditNote trigger={trigger} pause={pause} />}>
        <PauseFacts pause={pause} />
      </Notice>
      {pause.file_disagrees && (
        <Notice tone="warn" title="Its file disagrees." action={mend}>
          The file says that it is active. The pause holds until someone enables the trigger.
        </Notice>
      )}
    </>
  );
}

/** The note comes second, so that stopping a trigger stays one click. */
function EditNote({ trigger, pause }: { trigger: Trigger; pause: Pause }) {
  const denial = useDenial()("CAN_MANAGE", trigger.pipeline);
  const [note, setNote] = useState<string>();
  const close = () => setNote(undefined);
  const send = useAction(
    "The note was not saved",
    () =>
      answer(
        api.PATCH("/api/v1/triggers/{trigger_id}", {
          ...addressOf(trigger),
          body: { status: "inactive", note } as never, // The document describes a whole definition.
        }),
      ),
    close,
  );
  return (
    <>
      <Guarded denial={denial}>
        <Button variant="default" size="compact-xs" onClick={() => setNote(pause.note ?? "")}>
          {pause.note ? "Change the note" : "Add a note"}
        </Button>
      </Guarded>
      <Modal opened={note !== undefined} onClose={close} title={`Why is ${trigger.name} paused?`}>
        <form onSubmit={submitting(() => send.mutate())}>
          <NoteInput data-autofocus value={note ?? ""} onChange={(event) => setNote(event.target.value)} />
          <Group justify="flex-end" gap="xs" mt="lg">
            <Button variant="default" onClick={close}>
              Cancel
            </Button>
            <Button type="submit" loading={send.isPending} disabled={!note?.trim()}>
              Save
            </Button>
          </Group>
        </form>
      </Modal>
    </>
  );
}
