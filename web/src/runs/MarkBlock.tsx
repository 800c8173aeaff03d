import { Button, Modal, Radio, Stack, Text, Textarea, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { UserPen } from "lucide-react";
import { useState } from "react";
import { answer, api, type Schemas } from "../api/client";
import { refetchShown } from "../api/queries";
import { useDenial } from "../api/viewer";
import { Guarded } from "../components/Guarded";
import { DialogButtons } from "../forms/DialogButtons";
import { HINT_BELOW, MONOSPACE } from "../forms/layout";
import { refusedFields } from "../forms/refusal";
import { sending } from "../forms/submitting";
import { valueOfText } from "../variables/draft";
import { exactBody } from "../variables/exact";
import { Forcible } from "./Forcible";
import { hasEnded, instancesOf, type RunDetail } from "./queries";

type Target = Schemas["InstanceView"];

/** `block` is the name of a block, or of one of its items. */
export function MarkBlock({ run, block }: { run: RunDetail; block: string }) {
  const denial = useDenial()("CAN_MANAGE_RUN", run.pipeline);
  const [isOpen, setOpen] = useState(false);
  const owner = run.blocks.find((each) => [each, ...(each.items ?? [])].some(({ name }) => name === block));
  const target = [...run.blocks, ...instancesOf(run)].find(({ name }) => name === block);
  if (!target || !owner?.kind || owner.kind === "approval") return null;
  return (
    <>
      <Guarded denial={denial}>
        <Button
          variant="default"
          size="compact-sm"
          leftSection={<UserPen size={14} />}
          aria-label={`Mark ${block}`}
          onClick={() => setOpen(true)}
        >
          Mark
        </Button>
      </Guarded>
      {isOpen && <MarkDialog run={run} target={target} onClose={() => setOpen(false)} />}
    </>
  );
}

function MarkDialog({ run, ...props }: { run: RunDetail; target: Target; onClose: () => void }) {
  // The page may go on to another block while the note is typed.
  const [{ name, status: was }] = useState(props.target);
  const [status, setStatus] = useState(was === "completed" ? "failed" : "completed");
  const [note, setNote] = useState("");
  const [output, setOutput] = useState("");
  const completes = status === "completed";
  const mark = useMutation({
    mutationFn: (force: boolean) =>
      answer(
        api.POST("/api/v1/runs/{run_id}/blocks/{block}/mark", {
          params: { path: { run_id: run.id, block: name } },
          ...exactBody({
            status,
            note: note.trim() || null,
            output: completes && output ? valueOfText(output) : null,
            force,
          }),
        }),
      ),
    onSuccess: props.onClose,
    onSettled: refetchShown,
  });
  const faults = refusedFields(mark.error);
  return (
    <Modal opened onClose={props.onClose} title={`Mark ${name}`}>
      <Stack component="form" gap="sm" {...sending(mark, false)}>
        <Radio.Group label="Status" labelProps={{ mb: 6 }} value={status} onChange={setStatus}>
          <Stack gap="xs">
            <Radio size="xs" value="completed" label="Completed" disabled={was === "completed"} />
            <Radio size="xs" value="failed" label="Failed" disabled={was === "failed"} />
          </Stack>
        </Radio.Group>
        <Text c="dimmed">
          {!hasEnded(run) && "If it is executing, it is stopped. "}
          {completes
            ? "The blocks after it then run. If the run completes, its input counts as processed."
            : "It is not tried again, and the blocks after it count as not run. A failed run owes its input."}
        </Text>
        <Textarea
          label="Note"
          description="The run and the audit log show it, with your name."
          {...HINT_BELOW}
          data-autofocus
          maxLength={2000}
          value={note}
          error={faults.note}
          onChange={(event) => setNote(event.target.value)}
        />
        {completes && (
          <TextInput
            label="Output"
            description="What the blocks after it get, as JSON or text. None, if left empty."
            styles={MONOSPACE}
            {...HINT_BELOW}
            value={output}
            error={faults.output}
            onChange={(event) => setOutput(event.target.value)}
          />
        )}
        <Forcible
          error={mark.error}
          title="Not marked:"
          label="Force mark"
          shownAt={["note", "output"]}
          force={() => mark.mutate(true)}
        />
        <DialogButtons onClose={props.onClose} loading={mark.isPending}>
          Mark as {status}
        </DialogButtons>
      </Stack>
    </Modal>
  );
}
