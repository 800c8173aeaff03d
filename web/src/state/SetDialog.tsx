import { Button, Group, Modal, Stack, Text, TextInput } from "@mantine/core";
import { useSetState } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { hasCode } from "../api/client";
import { refetchShown } from "../api/queries";
import { Notice } from "../components/Notice";
import { HINT_BELOW, MONOSPACE } from "../forms/layout";
import { Refusal } from "../forms/refusal";
import { submitting } from "../forms/submitting";
import { kindOf, textOfValue, valueOfText } from "../variables/draft";
import { type Change, editState, type State } from "./queries";

interface Props {
  state: State;
  /** The key and value to start from. */
  from?: Change;
  onClose: () => void;
}

export function SetDialog({ state, from, onClose }: Props) {
  const [draft, change] = useSetState({ key: from?.key ?? "", text: from ? textOfValue(from.value) : "" });
  // A run may store the key while this is open. That must not be overwritten unseen.
  const [seen, setSeen] = useState(state);
  const [before, present] = [seen, state].map(({ entries }) => entries.find(({ key }) => key === draft.key));
  const value = valueOfText(draft.text);
  const save = useMutation({
    mutationFn: () =>
      editState(state.pipeline, {
        set: { [draft.key]: value },
        if_unchanged: { [draft.key]: before?.id ?? null },
      }),
    onSuccess: onClose,
    onSettled: refetchShown,
  });
  function set(changes: Partial<typeof draft>) {
    change(changes);
    if (save.isError) save.reset();
  }
  const isOvertaken = before?.id !== present?.id;
  function accept() {
    setSeen(state);
    save.reset();
  }
  return (
    <Modal opened onClose={onClose} title={from ? `Set ${from.key}` : "Set a key"}>
      <Stack component="form" gap="sm" onSubmit={submitting(save.mutate)}>
        {!from && (
          <TextInput
            label="Key"
            data-autofocus
            styles={MONOSPACE}
            description={before && `It replaces ${textOfValue(before.value)}.`}
            {...HINT_BELOW}
            value={draft.key}
            onChange={(event) => set({ key: event.target.value })}
          />
        )}
        <TextInput
          label="Value"
          data-autofocus={from && true}
          description='Text or JSON. To keep a number as text, put it in "quotes".'
          styles={MONOSPACE}
          {...HINT_BELOW}
          value={draft.text}
          onChange={(event) => set({ text: event.target.value })}
          rightSectionWidth={64}
          rightSectionPointerEvents="none"
          rightSection={<Text size="xs">{kindOf(value)}</Text>}
        />
        {state.running.length > 0 && (
          <Notice tone="quiet">The pipeline is running, and a run in progress does not see this edit.</Notice>
        )}
        {isOvertaken && !save.isPending && (
          <Notice
            tone="warn"
            title="It has just changed."
            action={
              <Button variant="default" flex="none" onClick={accept}>
                Go on anyway
              </Button>
            }
          >
            {present ? `It is now ${textOfValue(present.value)}.` : "It has been cleared."}
          </Notice>
        )}
        {!(isOvertaken && hasCode(save.error, 409)) && <Refusal error={save.error} />}
        <Group justify="flex-end" gap="xs">
          <Button variant="default" onClick={onClose}>
            Cancel
          </Button>
          <Button type="submit" disabled={!draft.key || isOvertaken} loading={save.isPending}>
            Save
          </Button>
        </Group>
      </Stack>
    </Modal>
  );
}
