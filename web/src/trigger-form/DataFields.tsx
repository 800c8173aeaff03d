import { Checkbox, NativeSelect, NumberInput, SimpleGrid, TagsInput, TextInput } from "@mantine/core";
import { PatternsInput } from "../forms/ListInput";
import { HINT_BELOW, Section } from "../forms/layout";
import { PipelinesInput } from "./PipelinesInput";
import type { Form } from "./useForm";

export const OUTCOMES = [
  { value: "success", label: "Has succeeded" },
  { value: "failure", label: "Has failed" },
  { value: "end", label: "Has ended, in any way" },
];
export const TABLE_CONDITIONS = [
  { value: "ANY_UPDATED", label: "Any of them has changed" },
  { value: "ALL_UPDATED", label: "All of them have changed" },
];

export function FileFields({ form }: { form: Form }) {
  return (
    <Section title="Files" description="Files that are already there start no run.">
      <TextInput
        label="Location"
        placeholder="landing/"
        description="A folder, an s3://, gs:// or abfss:// URL, or /Volumes/catalog/schema/volume. Subfolders count."
        aria-required
        {...HINT_BELOW}
        {...form.text("url")}
      />
      <SimpleGrid cols={2}>
        <PatternsInput label="Only files matching" placeholder="*.csv" {...form.list("include")} />
        <PatternsInput label="Ignore files matching" placeholder="drafts/**" {...form.list("ignore")} />
        <TextInput
          label="Wait for a marker file"
          placeholder="None, or a name such as _SUCCESS"
          {...form.text("marker")}
        />
        <NumberInput
          label="Most files per run"
          placeholder="100,000"
          allowDecimal={false}
          {...form.amount("maxFiles")}
        />
      </SimpleGrid>
      <Checkbox
        size="xs"
        label="Fire when a file is overwritten with other content"
        {...form.flag("onChange")}
      />
      <Timers form={form} />
    </Section>
  );
}

export function TableFields({ form }: { form: Form }) {
  return (
    <Section
      title="Tables"
      description="Delta, Iceberg or database tables, or views, from the catalog in tocsin.yaml."
    >
      <TagsInput
        label="Table names"
        placeholder="catalog.schema.table"
        aria-required
        {...form.list("tables")}
      />
      <NativeSelect label="Start a run when" data={TABLE_CONDITIONS} {...form.text("condition")} />
      <Timers form={form} />
    </Section>
  );
}

export function RunAfterFields({ form }: { form: Form }) {
  return (
    <Section title="Run after" description="Runs that have already ended start nothing.">
      <PipelinesInput aria-required {...form.list("upstreams")} />
      <NativeSelect label="Start a run when each" data={OUTCOMES} {...form.text("outcome")} />
      <Timers form={form} />
    </Section>
  );
}

export function Silence({ form }: { form: Form }) {
  return (
    <TextInput
      label="Alert if nothing comes for"
      placeholder="Off"
      description="A duration, such as 26h."
      {...HINT_BELOW}
      {...form.text("silentFor")}
    />
  );
}

export function Timers({ form }: { form: Form }) {
  const seconds = { placeholder: "Off", ...HINT_BELOW };
  return (
    <SimpleGrid cols={2}>
      <NumberInput
        label="Wait after last change"
        description="Seconds without a further change."
        {...seconds}
        {...form.amount("quietSeconds")}
      />
      <NumberInput
        label="Wait at most"
        description="Seconds from the first change."
        {...seconds}
        {...form.amount("maxWaitSeconds")}
      />
      <NumberInput
        label="Time between runs"
        description="Seconds from the last run's end."
        {...seconds}
        {...form.amount("cooldownSeconds")}
      />
      <NumberInput
        label="Poll every"
        description="Seconds between looks."
        {...HINT_BELOW}
        placeholder="As the project says"
        {...form.amount("pollSeconds")}
      />
      <Silence form={form} />
    </SimpleGrid>
  );
}
