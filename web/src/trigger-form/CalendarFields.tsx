import {
  Button,
  Checkbox,
  CloseButton,
  Group,
  Input,
  NativeSelect,
  SimpleGrid,
  TagsInput,
  TextInput,
} from "@mantine/core";
import { Plus } from "lucide-react";
import { Section } from "../forms/layout";
import type { Blackout } from "./calendar";
import type { Faults } from "./faults";
import type { Form } from "./useForm";

const WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const ON_DAY_OFF = [
  { value: "skip", label: "Skip the slot" },
  { value: "next", label: "Move it to the next working day" },
  { value: "previous", label: "Move it to the previous working day" },
  { value: "run", label: "Run all the same" },
];

export function CalendarFields({ form, previewFaults }: { form: Form; previewFaults: Faults }) {
  const { draft } = form;
  const faults = { ...previewFaults, ...form.faults };
  const isNamed = draft.calendarName.trim() !== "";
  const ownFault = isNamed ? undefined : faults.calendarName;
  return (
    <Section title="Business calendar" description="Optional. The next times show its effect.">
      <SimpleGrid cols={{ base: 1, sm: 2 }}>
        <TextInput
          label="Named calendar"
          placeholder="None, or one from tocsin.yaml"
          {...form.text("calendarName")}
          error={isNamed && faults.calendarName}
        />
        <NativeSelect
          label="On a day off"
          data={ON_DAY_OFF}
          {...form.text("onDayOff")}
          error={faults.onDayOff}
        />
        {!isNamed && (
          <>
            <TagsInput
              label="Holidays"
              placeholder="US, DE-BY or NYSE"
              {...form.list("holidays")}
              error={ownFault}
            />
            <TagsInput
              label="Other days off"
              placeholder="2027-12-24 Christmas Eve"
              splitChars={[]}
              {...form.list("daysOff")}
            />
            <TagsInput
              label="Weekend"
              placeholder="As is usual there"
              data={WEEKDAYS}
              disabled={draft.hasNoWeekend}
              {...form.list("weekend")}
            />
            <Checkbox
              size="xs"
              mt={{ sm: 34 }}
              label="Weekends are working days"
              {...form.flag("hasNoWeekend")}
            />
          </>
        )}
        <TagsInput
          label="Only these working days of a month"
          placeholder="All, or 3, last, -2"
          {...form.list("workingDays")}
          error={faults.workingDays}
        />
        <TextInput
          label="Ends after"
          placeholder="Never, or 2027-12-31"
          {...form.text("endTime")}
          error={faults.endTime}
        />
        <TextInput
          label="Spread"
          placeholder="None, or 30m"
          description="Starts at a fixed offset within this window."
          inputWrapperOrder={["label", "input", "description", "error"]}
          {...form.text("spread")}
          error={faults.spread}
        />
      </SimpleGrid>
      <Blackouts blackouts={draft.blackouts} change={(blackouts) => form.set({ blackouts })} />
      {faults.blackouts && <Input.Error role="alert">{faults.blackouts}</Input.Error>}
    </Section>
  );
}

function Blackouts({ blackouts, change }: { blackouts: Blackout[]; change: (all: Blackout[]) => void }) {
  return (
    <>
      {blackouts.map((blackout, index) => {
        const name = `Blackout ${index + 1}`;
        const set = (keys: Blackout) => change(blackouts.with(index, { ...blackout, ...keys }));
        const text = (key: "start" | "end" | "reason") => ({
          value: blackout[key] ?? "",
          onChange: (event: { target: { value: string } }) => set({ [key]: event.target.value }),
        });
        return (
          <Group key={name} role="group" aria-label={name} align="end" wrap="nowrap" gap="xs">
            <SimpleGrid cols={{ base: 2, sm: 4 }} spacing="xs" flex={1}>
              <TextInput label="No runs from" placeholder="02:00, 12-20, a date" {...text("start")} />
              <TextInput label="Until" {...text("end")} />
              <TagsInput
                label="On"
                placeholder="Any day"
                data={WEEKDAYS}
                value={blackout.days ?? []}
                onChange={(days) => set({ days })}
              />
              <TextInput label="Reason" placeholder="Optional" {...text("reason")} />
            </SimpleGrid>
            <CloseButton
              mb={4}
              aria-label={`Remove ${name.toLowerCase()}`}
              onClick={() => change(blackouts.toSpliced(index, 1))}
            />
          </Group>
        );
      })}
      <Group>
        <Button variant="default" leftSection={<Plus size={13} />} onClick={() => change([...blackouts, {}])}>
          Add blackout
        </Button>
      </Group>
    </>
  );
}
