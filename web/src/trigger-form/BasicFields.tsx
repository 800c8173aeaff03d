import { Group, Radio, SimpleGrid, TagsInput, Text, Textarea, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { CalendarClock, FolderInput, ListChecks, Table2, Webhook, Workflow, Zap } from "lucide-react";
import { answer, api } from "../api/client";
import { Notice } from "../components/Notice";
import classes from "../forms/forms.module.css";
import { Section } from "../forms/layout";
import type { Kind } from "./draft";
import type { Form } from "./useForm";

const KINDS = [
  { kind: "schedule", label: "Schedule", hint: "At planned times", Icon: CalendarClock },
  { kind: "api", label: "API", hint: "On an HTTP request", Icon: Webhook },
  { kind: "file_arrival", label: "File arrival", hint: "When files land", Icon: FolderInput },
  { kind: "table_update", label: "Table update", hint: "When a table changes", Icon: Table2 },
  { kind: "run_after", label: "Run after", hint: "When other pipelines end", Icon: Workflow },
  { kind: "conditions", label: "Conditions", hint: "Several of these, combined", Icon: ListChecks },
  { kind: "event", label: "Event", hint: "Deprecated", Icon: Zap },
];

/** `isLegacy`: it is stored as an event trigger, which it may stay. No other may become one. */
export function TypeChoice({ form, isLegacy }: { form: Form; isLegacy: boolean }) {
  const kinds = KINDS.filter(({ kind }) => kind !== "event" || isLegacy);
  return (
    <Section title="Type">
      <Radio.Group
        label="Type"
        labelProps={{ display: "none" }}
        name="type"
        value={form.draft.kind}
        onChange={(kind) => form.set({ kind: kind as Kind })}
      >
        <SimpleGrid cols={{ base: 2, sm: 3 }} spacing="xs">
          {kinds.map(({ kind, label, hint, Icon }) => (
            <Radio.Card key={kind} value={kind} className={classes.choice}>
              <Group gap={7} wrap="nowrap" fw={500} fz="sm">
                <Icon size={15} aria-hidden />
                {label}
              </Group>
              <Text size="xs" c="dimmed" mt={2}>
                {hint}
              </Text>
            </Radio.Card>
          ))}
        </SimpleGrid>
      </Radio.Group>
      {form.draft.kind === "event" && (
        <Notice tone="warn" title="Event triggers are deprecated.">
          This one can be edited, but no new one can be created. Make it an API trigger to start it from other
          systems.
        </Notice>
      )}
    </Section>
  );
}

export function BasicFields({ form }: { form: Form }) {
  const tags = useQuery({
    queryKey: ["tags", "form"],
    queryFn: () => answer(api.GET("/api/v1/tags")),
    meta: { live: false },
  });
  return (
    <Section title="Details">
      <TextInput label="Name" placeholder="Unique within the pipeline" aria-required {...form.text("name")} />
      <Textarea
        label="Description"
        placeholder="Optional"
        autosize
        minRows={1}
        maxRows={8}
        {...form.text("description")}
      />
      <TagsInput
        label="Tags"
        placeholder="Search tags, or add one with Enter"
        data={tags.data?.items.map((tag) => tag.name)}
        limit={20}
        {...form.list("tags")}
      />
    </Section>
  );
}
