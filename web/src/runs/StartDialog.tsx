import { Button, Checkbox, Group, Modal, Stack, Text, TextInput } from "@mantine/core";
import { useSetState } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { useEffect, useRef } from "react";
import { useNavigate } from "react-router";
import type { Schemas } from "../api/client";
import { HINT_BELOW, TIME_INPUT } from "../forms/layout";
import { Refusal, refusedFields } from "../forms/refusal";
import { submitting } from "../forms/submitting";
import { paths } from "../lib/paths";
import { NO_VARIABLES, read, type Variables } from "../variables/draft";
import type { Parameters } from "../variables/parameters";
import { VariablesEditor } from "../variables/VariablesEditor";
import type { RunDetail } from "./queries";

interface Props {
  title: string;
  /** In which the server reads a date without an offset. */
  zone: string;
  /** The run whose date and input the new one gets. */
  repeats?: RunDetail;
  defaults: Variables;
  parameters: Parameters;
  send: (options: Schemas["RunOptions"]) => Promise<RunDetail>;
  opened: boolean;
  onClose: () => void;
}

/** Starts one run by hand, and goes to its page. */
export function StartDialog({ title, opened, ...props }: Props) {
  return (
    // Opened from a row of a list, its fields must not get that row's menu.
    <Modal
      size="lg"
      opened={opened}
      onClose={props.onClose}
      title={title}
      onContextMenu={(event) => event.stopPropagation()}
    >
      <StartForm {...props} />
    </Modal>
  );
}

/** It goes with the dialog, and so do its draft and its error. */
function StartForm({ zone, repeats, defaults, parameters, send, onClose }: Omit<Props, "title" | "opened">) {
  const form = useRef<HTMLFormElement>(null);
  const navigate = useNavigate();
  const [draft, change] = useSetState({
    date: "",
    downstream: repeats?.downstream ?? true,
    variables: NO_VARIABLES,
  });
  const { variables } = read(draft.variables);
  const start = useMutation({
    mutationFn: () =>
      send({ variables, execution_date: draft.date || undefined, downstream: draft.downstream }),
    onSuccess(run) {
      if (repeats) onClose(); // The run's page stays, for another run.
      return navigate(paths.run(run.id));
    },
  });
  function set(changes: Partial<typeof draft>) {
    change(changes);
    if (start.isError) start.reset();
  }
  const faults = refusedFields(start.error);
  useEffect(() => {
    // The button lost the focus while it was busy, and Enter would then reach nothing.
    const wanted = ["[aria-invalid=true]", "[type=submit]"].map((each) =>
      form.current?.querySelector<HTMLElement>(each),
    );
    if (start.error) wanted.find(Boolean)?.focus();
  }, [start.error]);
  // A half-typed date reads as none. The browser refuses to submit a form with one.
  return (
    <form ref={form} onSubmit={submitting(start.mutate)}>
      <Stack gap="sm">
        {repeats ? (
          <Text c="dimmed">
            It is for {repeats.ds} in {zone} too, and takes over the input of run {repeats.id}. All blocks
            run.
          </Text>
        ) : (
          <TextInput
            label={`Execution date (${zone})`}
            description="Now, if left empty."
            w={280}
            {...TIME_INPUT}
            {...HINT_BELOW}
            value={draft.date}
            error={faults.execution_date}
            onChange={(event) => set({ date: event.target.value })}
          />
        )}
        <Checkbox
          size="xs"
          label="Set off the triggers that run after this pipeline"
          checked={draft.downstream}
          onChange={(event) => set({ downstream: event.target.checked })}
        />
        <Text c="dimmed">Variables given here apply to this run only.</Text>
        <VariablesEditor
          value={draft.variables}
          defaults={defaults}
          parameters={parameters}
          faults={faults}
          onChange={(next) => set({ variables: next })}
        />
        <Refusal error={start.error} shownAt={["variables", "execution_date"]} />
        <Group justify="flex-end" gap="xs">
          <Button variant="default" onClick={onClose}>
            Cancel
          </Button>
          <Button type="submit" data-autofocus disabled={!variables} loading={start.isPending}>
            Start run
          </Button>
        </Group>
      </Stack>
    </form>
  );
}
