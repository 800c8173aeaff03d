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
import { ListInput } from "../forms/ListInput";
import { HINT_BELOW } from "../forms/layout";
import type { Blackout } from "./calendar";
import type { Field } from "./draft";
import type { Faults } from "./faults";
import { OptionalSection } from "./OptionalSection";
import type { Form } from "./useForm";

const FIELDS: Field[] = [
  "calendarName",
  "holidays",
  "daysOff",
  "weekend",
  "hasNoWeekend",
  "onDayOff",
  "workingDays",
  "blackouts",
  "endTime",
  "spread",
];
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
    <OptionalSection
      title="Business calendar"
      description="Holidays, working days, blackouts, an end date and spread."
      form={form}
      fields={FIELDS}
    >
      <SimpleGrid cols={{ base: 1, sm: 2 }}>
        <TextInput
          label="Named calendar"
          placeholder="None"
          description="One of the calendars in tocsin.yaml."
          {...HINT_BELOW}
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
              placeholder="None"
              description="Countries, regions or markets: US, DE-BY, NYSE."
              {...HINT_BELOW}
              {...form.list("holidays")}
              error={ownFault}
            />
            <ListInput
              label="Other days off"
              placeholder="None"
              description="A date and a name: 2027-12-24 Christmas Eve."
              {...HINT_BELOW}
              split={(typed) => typed.split(/[,;](?=\s*(?:\d{4}-)?\d\d-\d\d)/)}
              {...form.list("daysOff")}
            />
            <TagsInput
              label="Weekend"
              placeholder={draft.holidays.length ? "That of the country or market" : "Saturday and Sunday"}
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
          placeholder="All"
          description="Such as 3, last, or -2 for the second last."
          {...HINT_BELOW}
          {...form.list("workingDays")}
          error={faults.workingDays}
        />
        <TextInput
          label="Ends after"
          placeholder="Never"
          description="A date, 2027-12-31, with or without a time."
          {...HINT_BELOW}
          {...form.text("endTime")}
          error={faults.endTime}
        />
        <TextInput
          label="Spread"
          placeholder="None"
          description="Delays each start by a fixed part of a window, such as 30m."
          {...HINT_BELOW}
          {...form.text("spread")}
          error={faults.spread}
        />
      </SimpleGrid>
      <Blackouts blackouts={draft.blackouts} change={(blackouts) => form.set({ blackouts })} />
      {faults.blackouts && <Input.Error role="alert">{faults.blackouts}</Input.Error>}
    </OptionalSection>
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
              <TextInput label="No runs from" placeholder="02:00 or 12-24" {...text("start")} />
              <TextInput label="Until" placeholder="04:00 or 01-01" {...text("end")} />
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
