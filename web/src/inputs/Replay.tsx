import {
  Button,
  type ButtonProps,
  Checkbox,
  Group,
  Modal,
  Radio,
  Stack,
  Text,
  Textarea,
  TextInput,
} from "@mantine/core";
import { useSetState } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { answer, api } from "../api/client";
import { refetchShown } from "../api/queries";
import { useDenial } from "../api/viewer";
import { Guarded } from "../components/Guarded";
import { TextLink } from "../components/TextLink";
import { DialogButtons } from "../forms/DialogButtons";
import { HINT_BELOW, MONOSPACE } from "../forms/layout";
import { Refusal, refusedFields } from "../forms/refusal";
import { sending } from "../forms/submitting";
import { notify } from "../lib/notify";
import { paths } from "../lib/paths";
import { counted } from "../lib/words";
import type { Trigger } from "../triggers/trigger";

/** What the form begins with. */
export type Chosen = Partial<Record<"files" | "table" | "after" | "up_to", string>>;

interface Props {
  trigger: Trigger;
  chosen?: Chosen;
}

/** The values under a key of a definition, at any depth of its conditions. */
function valuesOf(part: unknown, wanted: string): unknown[] {
  if (typeof part !== "object" || part === null) return [];
  return Object.entries(part).flatMap(([key, value]) =>
    key === wanted ? [value] : key === "variables" ? [] : valuesOf(value, wanted),
  );
}

function watchedBy({ definition }: Trigger) {
  const tables = valuesOf(definition, "table_update")
    .flatMap((each) => (each as { table_names?: unknown }).table_names ?? each)
    .map(String);
  return { hasFiles: valuesOf(definition, "file_arrival").length > 0, tables };
}

/** Nothing, for a trigger that watches neither files nor tables. */
export function Replay({ trigger, chosen, ...look }: Props & ButtonProps & { "aria-label"?: string }) {
  const denial = useDenial()("CAN_MANAGE_RUN", trigger.pipeline);
  const [isOpen, setOpen] = useState(false);
  const { hasFiles, tables } = watchedBy(trigger);
  if (!hasFiles && tables.length === 0) return null;
  return (
    <>
      <Guarded denial={denial}>
        <Button variant="default" {...look} onClick={() => setOpen(true)}>
          Replay
        </Button>
      </Guarded>
      {isOpen && <ReplayDialog trigger={trigger} chosen={chosen} onClose={() => setOpen(false)} />}
    </>
  );
}

function ReplayDialog({ trigger, chosen, onClose }: Props & { onClose: () => void }) {
  const { hasFiles, tables } = watchedBy(trigger);
  const [draft, set] = useSetState({
    kind: hasFiles && !chosen?.table ? "files" : "table",
    files: "",
    table: tables[0] ?? "",
    after: "",
    up_to: "",
    apart: false,
    downstream: true,
    ...chosen,
  });
  const files = draft.files.split("\n").filter((line) => line.trim());
  const isOfFiles = draft.kind === "files";
  const what = isOfFiles
    ? { files, files_per_run: draft.apart ? 1 : null }
    : { table: draft.table, after: draft.after.trim() || null, up_to: draft.up_to.trim() || null };
  const replay = useMutation({
    mutationFn: () =>
      answer(
        api.POST("/api/v1/triggers/{trigger_id}/replay", {
          params: { path: { trigger_id: trigger.id } },
          body: { ...what, downstream: draft.downstream } as never,
        }),
      ),
    onSuccess({ items: [first, ...others] }) {
      onClose();
      if (!first) return;
      notify(
        <>
          {trigger.name} started <TextLink to={paths.run(first.id)}>run {first.id}</TextLink>
          {others.length > 0 && ` and ${counted(others.length, "other")}`}
        </>,
      );
    },
    onSettled: refetchShown,
  });
  const faults = refusedFields(replay.error);
  const field = (key: keyof Chosen) => ({
    ...HINT_BELOW,
    value: draft[key],
    error: faults[key],
    onChange: ({ target }: { target: { value: string } }) => set({ [key]: target.value }),
  });
  return (
    <Modal opened size="lg" onClose={onClose} title={`Replay through ${trigger.name}`}>
      <Stack component="form" gap="sm" {...sending(replay, undefined)}>
        <Text c="dimmed">
          New runs get this data, for the date of the run that had it. What is owed of it passes to them.
        </Text>
        {hasFiles && tables.length > 0 && (
          <Radio.Group label="What to replay" value={draft.kind} onChange={(kind) => set({ kind })}>
            <Group mt={6}>
              <Radio size="xs" value="files" label="Files" />
              <Radio size="xs" value="table" label="A table's range" />
            </Group>
          </Radio.Group>
        )}
        {isOfFiles ? (
          <>
            <Textarea
              label="Files"
              description="One a line: its path in the watched folder, or its URL."
              rows={5}
              styles={MONOSPACE}
              data-autofocus
              {...field("files")}
            />
            <Checkbox
              size="xs"
              label="A run for each file, so that a bad one fails alone"
              checked={draft.apart}
              onChange={({ target }) => set({ apart: target.checked })}
            />
          </>
        ) : (
          <>
            <TextInput label="Table" {...field("table")} />
            <Group grow align="flex-start">
              <TextInput
                label="After"
                description="A version or cursor. Empty is from the beginning."
                {...field("after")}
              />
              <TextInput
                label="Up to"
                description="Included. Empty is as far as runs have come."
                {...field("up_to")}
              />
            </Group>
          </>
        )}
        <Checkbox
          size="xs"
          label="Set off the triggers that run after this pipeline"
          checked={draft.downstream}
          onChange={({ target }) => set({ downstream: target.checked })}
        />
        <Refusal error={replay.error} shownAt={["files", "table", "after", "up_to"]} />
        <DialogButtons
          onClose={onClose}
          disabled={isOfFiles && files.length === 0}
          loading={replay.isPending}
        >
          Replay
        </DialogButtons>
      </Stack>
    </Modal>
  );
}
