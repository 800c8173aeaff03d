import {
  Checkbox,
  Group,
  NativeSelect,
  NumberInput,
  Radio,
  SimpleGrid,
  Stack,
  TextInput,
} from "@mantine/core";
import { HINT_BELOW, Section } from "../forms/layout";
import { ZoneInput } from "../forms/ZoneInput";
import { type Draft, isRecurring } from "./draft";
import type { Faults } from "./faults";
import type { Form } from "./useForm";

const FREQUENCIES = [
  { value: "@once", label: "Once" },
  { value: "@hourly", label: "Hourly" },
  { value: "@daily", label: "Daily" },
  { value: "@weekly", label: "Weekly" },
  { value: "@monthly", label: "Monthly" },
  { value: "@always_on", label: "Always on" },
  { value: "periodic", label: "Periodic" },
  { value: "cron", label: "Custom (cron)" },
];
const UNITS = ["minutes", "hours", "days", "weeks"].map((label) => ({ label, value: label.toUpperCase() }));
const DIALECTS = {
  unix: { example: "0 9 * * 1-5", fields: "minute, hour, day of month, month, day of week" },
  quartz: { example: "0 0 9 ? * MON-FRI", fields: "second, minute, hour, day of month, month, day of week" },
};

/** `previewFaults` are what the server has against the schedule as it is typed. */
export function ScheduleFields({ form, previewFaults }: { form: Form; previewFaults: Faults }) {
  const { draft } = form;
  const faults = { ...previewFaults, ...form.faults };
  return (
    <Section title="Schedule">
      <SimpleGrid cols={2}>
        <NativeSelect label="Frequency" data={FREQUENCIES} {...form.text("frequency")} />
        <ZoneInput
          value={draft.timezone}
          error={faults.timezone}
          onChange={(timezone) => form.set({ timezone })}
        />
      </SimpleGrid>
      {draft.frequency === "periodic" && (
        <SimpleGrid cols={2}>
          <NumberInput
            label="Every"
            allowDecimal={false}
            {...form.amount("interval")}
            error={faults.interval}
          />
          <NativeSelect label="Unit" data={UNITS} {...form.text("unit")} />
        </SimpleGrid>
      )}
      {draft.frequency === "cron" && (
        <Group align="start" wrap="nowrap">
          <TextInput
            flex={1}
            label="Cron expression"
            placeholder={DIALECTS[draft.dialect].example}
            description={DIALECTS[draft.dialect].fields}
            {...HINT_BELOW}
            styles={{ input: { fontFamily: "var(--mantine-font-family-monospace)" } }}
            spellCheck={false}
            autoComplete="off"
            {...form.text("cron")}
            error={faults.cron}
          />
          <NativeSelect
            w={130}
            label="Dialect"
            data={[
              { value: "unix", label: "Unix" },
              { value: "quartz", label: "Quartz" },
            ]}
            value={draft.dialect}
            onChange={(event) => form.set({ dialect: event.target.value as Draft["dialect"] })}
          />
        </Group>
      )}
      <Radio.Group
        label="Schedule start"
        value={draft.hasStart ? "later" : "next"}
        onChange={(choice) => form.set({ hasStart: choice === "later" })}
      >
        <Stack gap={8} mt={6}>
          <Radio
            size="xs"
            value="next"
            label={isRecurring(draft) ? "Start at next frequency time" : "Start as soon as it is enabled"}
          />
          <Radio size="xs" value="later" label="Do not start before date/time" />
        </Stack>
      </Radio.Group>
      {draft.hasStart && (
        <TextInput
          ml={28}
          type="datetime-local"
          label={`Earliest start (${draft.timezone})`}
          description={startMeaning(draft)}
          {...HINT_BELOW}
          styles={{ wrapper: { maxWidth: 240 } }}
          max="9000-12-31T23:59"
          {...form.text("start")}
          error={faults.start}
        />
      )}
      {isRecurring(draft) && (
        <Checkbox
          size="xs"
          label="Enable landing time"
          description="Runs start early enough to finish by each planned time, judging by how long earlier runs took."
          {...form.flag("landing")}
        />
      )}
    </Section>
  );
}

function startMeaning(draft: Draft): string {
  if (!isRecurring(draft)) return "The run starts then, or at once if that has passed.";
  if (draft.frequency === "periodic") return "The intervals count from this time.";
  if (draft.landing && draft.frequency !== "cron")
    return "This is also the first time to finish by; the frequency repeats it.";
  return "This is not the run time: the frequency still decides when runs happen.";
}
