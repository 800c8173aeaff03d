import { Button, Checkbox, Group, Text } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { type FormEvent, type KeyboardEvent, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { Link, useNavigate } from "react-router";
import { refetchShown } from "../api/queries";
import { useDenial, useProject } from "../api/viewer";
import { Guarded } from "../components/Guarded";
import { Notice } from "../components/Notice";
import { LeaveGuard } from "../forms/LeaveGuard";
import { FormLayout, Section } from "../forms/layout";
import { refusedFields } from "../forms/refusal";
import { notify } from "../lib/notify";
import { paths } from "../lib/paths";
import { useDisplayZone } from "../lib/time";
import type { Pipeline } from "../pipelines/queries";
import { useUnwrittenSource } from "../triggers/actions";
import { VariablesEditor } from "../variables/VariablesEditor";
import { BasicFields, TypeChoice } from "./BasicFields";
import { CalendarFields } from "./CalendarFields";
import { ConditionFields } from "./ConditionFields";
import { FileFields, RunAfterFields, TableFields } from "./DataFields";
import { BLANK, type Draft, draftOf, isRecurring } from "./draft";
import { Endpoint } from "./Endpoint";
import { changedFields, changesOf, entryOf, rebased } from "./entry";
import { type Faults, faultsFromServer, faultsOf } from "./faults";
import { RequestFields } from "./RequestFields";
import { AdvancedSettings, RunSettings } from "./RunSettings";
import { SaveFailure } from "./SaveFailure";
import { ScheduleFields } from "./ScheduleFields";
import { SchedulePreview, usePreview } from "./SchedulePreview";
import { createTrigger, editTrigger, Overtaken, type Trigger } from "./saving";
import { useForm } from "./useForm";

interface Props {
  pipeline: string;
  /** Undefined if the pipeline is gone. */
  details: Pipeline | undefined;
  /** The trigger to edit, as it was when the page opened. */
  opened?: Trigger;
}

export function TriggerForm({ pipeline, details, opened }: Props) {
  const navigate = useNavigate();
  const denial = useDenial()("CAN_MANAGE", pipeline);
  const { write_files } = useProject();
  const source = useUnwrittenSource(details);
  const zone = useDisplayZone();
  const [stored, setStored] = useState(opened);
  const [base, setBase] = useState(() => (opened ? draftFor(opened) : { ...BLANK, timezone: zone }));
  const [isEnabled, setEnabled] = useState(!opened);
  const [inCode, setInCode] = useState(false);
  const [refused, setRefused] = useState<Record<string, string>>({});
  const form = useForm(base);
  const { draft } = form;
  const definition = stored?.definition ?? {};
  const mayEnable = stored?.status === "inactive" && !stored.flag;
  const enables = mayEnable && isEnabled;
  const preview = usePreview(draft, stored, enables);
  const element = useRef<HTMLFormElement>(null);
  const isSaved = useRef(false);
  const isChanged = changedFields(base, draft).length > 0 || enables;

  function show(faults: Faults, fromServer = {}) {
    flushSync(() => {
      form.report(faults);
      setRefused(fromServer);
    });
    element.current?.querySelector<HTMLElement>("[aria-invalid=true], [data-fault]")?.focus();
  }

  const save = useMutation({
    mutationFn: (sent: Draft) =>
      stored
        ? editTrigger(stored, { ...changesOf(definition, base, sent), ...(enables && { status: "active" }) })
        : createTrigger({
            pipeline,
            in_code: inCode,
            ...entryOf(sent),
            status: isEnabled ? "active" : "inactive",
          }),
    onSuccess: (trigger) => {
      isSaved.current = true;
      notify(stored ? "Trigger saved" : "Trigger created");
      void refetchShown();
      void navigate(paths.trigger(pipeline, trigger.id), { replace: true });
    },
    onError: (error) => show(faultsFromServer(refusedFields(error)), refusedFields(error)),
  });

  function submit(event: FormEvent) {
    event.preventDefault();
    const faults = faultsOf(draft);
    if (Object.keys(faults).length) show(faults);
    else save.mutate(draft);
  }

  function adopt(theirs: Trigger, keepMine: boolean) {
    const theirDraft = draftFor(theirs);
    form.set(keepMine ? rebased(base, draft, theirDraft) : theirDraft);
    setBase(theirDraft);
    setStored(theirs);
    save.reset();
  }

  // A refusal is about the draft that was sent. A conflict stays until it is settled.
  const isFailureCurrent = save.error instanceof Overtaken || save.variables === draft;
  const aside = (
    <>
      {draft.kind === "schedule" && <SchedulePreview form={form} preview={preview} />}
      {draft.kind === "api" && <Endpoint url={stored?.url} isSigned={draft.scheme !== ""} />}
    </>
  );
  const actions = (
    <>
      {save.error && isFailureCurrent && <SaveFailure error={save.error} base={definition} adopt={adopt} />}
      <Group gap="xs">
        <Guarded denial={denial}>
          <Button type="submit" loading={save.isPending} disabled={Boolean(stored) && !isChanged}>
            {stored ? "Save changes" : "Create trigger"}
          </Button>
        </Guarded>
        <Button
          variant="default"
          component={Link}
          to={stored ? paths.trigger(pipeline, stored.id) : paths.pipelineTriggers(pipeline)}
        >
          Cancel
        </Button>
        {(!stored || mayEnable) && (
          <Checkbox
            size="xs"
            ml="sm"
            label="Enable it now"
            checked={isEnabled}
            onChange={(event) => setEnabled(event.target.checked)}
          />
        )}
        {stored ? (
          stored.in_code &&
          !source && (
            <Text size="xs" c="dimmed" ml="sm">
              {write_files ? "Saving also changes" : "Saving gives you the YAML to put in"} pipelines/
              {pipeline}/triggers.yaml.
            </Text>
          )
        ) : (
          <Group ml={6}>
            {source ? (
              <Text size="xs" c="dimmed">
                It is kept in the database: Tocsin never writes to {source}.
              </Text>
            ) : (
              <Checkbox
                size="xs"
                label="Save in code (triggers.yaml)"
                checked={inCode}
                onChange={(event) => setInCode(event.target.checked)}
              />
            )}
          </Group>
        )}
      </Group>
    </>
  );
  return (
    <form ref={element} noValidate onSubmit={submit} onKeyDown={keepEnterFromSubmitting}>
      {denial && <Notice tone="warn">You cannot save this trigger. {denial}.</Notice>}
      <FormLayout aside={aside} actions={actions}>
        <TypeChoice form={form} isLegacy={stored?.type === "event"} />
        <BasicFields form={form} />
        {draft.kind === "schedule" && <ScheduleFields form={form} previewFaults={preview.faults} />}
        {isRecurring(draft) && <CalendarFields form={form} previewFaults={preview.faults} />}
        {draft.kind === "file_arrival" && <FileFields form={form} />}
        {draft.kind === "table_update" && <TableFields form={form} />}
        {draft.kind === "run_after" && <RunAfterFields form={form} />}
        {(draft.kind === "conditions" || isRecurring(draft)) && <ConditionFields form={form} />}
        {(draft.kind === "api" || draft.kind === "event") && <RequestFields form={form} />}
        <Section
          title="Runtime variables"
          description="For this trigger's runs. They override the pipeline's own."
        >
          <VariablesEditor
            value={draft.variables}
            defaults={details?.variables ?? {}}
            parameters={details?.parameters ?? {}}
            ifAbsent={draft.kind === "api" && !draft.scheme ? "Given by each request" : undefined}
            faults={form.faults.variables ? refused : {}}
            onChange={(variables) => form.set({ variables })}
          />
        </Section>
        <RunSettings form={form} />
        <AdvancedSettings form={form} />
      </FormLayout>
      <LeaveGuard thing="trigger" wouldLoseWork={() => isChanged && !isSaved.current} />
    </form>
  );
}

function draftFor(trigger: Trigger): Draft {
  return draftOf(trigger.definition ?? {}, trigger.type ?? "schedule", trigger.timezone ?? "UTC");
}

/** Enter adds a tag or picks a zone here. One press too many must not create a live trigger. */
function keepEnterFromSubmitting(event: KeyboardEvent) {
  if (event.key === "Enter" && event.target instanceof HTMLInputElement) event.preventDefault();
}
