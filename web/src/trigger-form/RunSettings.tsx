import { Checkbox, Group, NativeSelect, NumberInput, SimpleGrid, TagsInput } from "@mantine/core";
import { useProject } from "../api/viewer";
import { HINT_BELOW, Section } from "../forms/layout";
import { isRecurring, maySkip } from "./draft";
import { OptionalSection } from "./OptionalSection";
import type { Form } from "./useForm";

const TIMEOUT_STATUSES = [
  { value: "failed", label: "Failed" },
  { value: "cancelled", label: "Cancelled" },
  { value: "warning", label: "Warning: alert, and let it finish" },
];
const CATCH_UPS = [
  { value: "latest", label: "Run the latest missed slot" },
  { value: "all", label: "Run every missed slot" },
  { value: "none", label: "Run none of the missed slots" },
];
const DST_RULES = [
  { value: "standard", label: "Run once when the clocks change" },
  { value: "quartz", label: "Quartz: skip a time that does not occur" },
];
const AT_LIMIT = [
  { value: "", label: "As the pipeline says" },
  { value: "wait", label: "Wait" },
  { value: "skip", label: "Skip" },
];

export function RunSettings({ form }: { form: Form }) {
  return (
    <Section title="Run settings">
      <SimpleGrid cols={2}>
        <NumberInput label="Timeout in seconds" placeholder="None" {...form.amount("timeout")} />
        <NativeSelect
          label="Status for runs that exceed the timeout"
          data={TIMEOUT_STATUSES}
          {...form.text("timeoutStatus")}
        />
      </SimpleGrid>
      <Checkbox
        size="xs"
        label="Configure trigger SLA"
        description="Alert when a run has not finished in time."
        {...form.flag("hasSla")}
      />
      {form.draft.hasSla && (
        <Group ml={28} align="start">
          <NumberInput w={180} label="Expected to finish within" {...form.amount("sla")} />
          <NativeSelect
            w={130}
            label="SLA unit"
            data={["seconds", "minutes", "hours", "days"]}
            {...form.text("slaUnit")}
          />
        </Group>
      )}
      <Checkbox
        size="xs"
        label="Keep running pipeline even if blocks fail"
        description="Blocks that do not depend on a failed one go on."
        {...form.flag("keepRunning")}
      />
      {maySkip(form.draft) && (
        <Checkbox
          size="xs"
          label="Skip run if previous run still in progress"
          description={form.draft.kind === "api" && "Such a request is answered with 409."}
          {...form.flag("skipIfRunning")}
        />
      )}
      {isRecurring(form.draft) && (
        <Checkbox
          size="xs"
          label="Create initial pipeline run if start date is before current execution period"
          description="When first enabled, it runs at once for the latest slot."
          {...form.flag("initialRun")}
        />
      )}
    </Section>
  );
}

export function AdvancedSettings({ form }: { form: Form }) {
  const { environment } = useProject();
  return (
    <OptionalSection
      title="Advanced settings"
      description={
        isRecurring(form.draft)
          ? "Run limits, priority, downtime, daylight saving and environments."
          : "Run limits, priority and environments."
      }
      form={form}
      fields={["runLimit", "onLimit", "priority", "catchUp", "dst", "envs"]}
    >
      <SimpleGrid cols={2}>
        <NumberInput
          label="Most runs at once"
          placeholder="As the pipeline says"
          allowDecimal={false}
          {...form.amount("runLimit")}
        />
        <NativeSelect label="At that limit" data={AT_LIMIT} {...form.text("onLimit")} />
        {isRecurring(form.draft) && (
          <>
            <NativeSelect label="After downtime" data={CATCH_UPS} {...form.text("catchUp")} />
            <NativeSelect label="Daylight saving" data={DST_RULES} {...form.text("dst")} />
          </>
        )}
        <NumberInput
          label="Priority"
          placeholder="As the pipeline says"
          description="From -1000 to 1000. Higher goes first."
          allowDecimal={false}
          {...HINT_BELOW}
          {...form.amount("priority")}
          allowNegative
        />
      </SimpleGrid>
      <TagsInput
        label="Environments"
        placeholder="All"
        description={`It fires only on servers whose ENV is listed. This one's is ${environment}.`}
        {...HINT_BELOW}
        {...form.list("envs")}
      />
    </OptionalSection>
  );
}
