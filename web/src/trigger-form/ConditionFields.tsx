import {
  Button,
  CloseButton,
  Group,
  Input,
  NativeSelect,
  SimpleGrid,
  Stack,
  TagsInput,
  TextInput,
} from "@mantine/core";
import { Plus } from "lucide-react";
import classes from "../forms/forms.module.css";
import { PatternsInput } from "../forms/ListInput";
import { HINT_BELOW, Section } from "../forms/layout";
import { type Clause, type Source, sourceOf } from "./conditions";
import { OUTCOMES, Silence, TABLE_CONDITIONS, Timers } from "./DataFields";
import type { Entry } from "./draft";
import { PipelinesInput } from "./PipelinesInput";
import type { Form } from "./useForm";

const MAX_DEPTH = 4;
const GATES = [
  { value: "", label: "Runs without conditions" },
  { value: "when", label: "Waits until the conditions are met" },
  { value: "only_if", label: "Is skipped unless they are met" },
];
const AT_DEADLINE = [
  { value: "", label: "Alert if there is a deadline, or else skip" },
  { value: "run", label: "Run anyway" },
  { value: "alert,run", label: "Run anyway, and alert" },
  { value: "alert", label: "Alert, and keep waiting" },
  { value: "skip", label: "Skip the slot" },
  { value: "alert,skip", label: "Skip the slot, and alert" },
];
const ON_LATE_DATA = [
  { value: "next_run", label: "Tell the next run of it" },
  { value: "rerun", label: "Run that slot again" },
];
const ADDITIONS: Record<string, Clause> = {
  Files: { file_arrival: {} },
  Tables: { table_update: {} },
  Pipelines: { run_after: {} },
  Group: { any: [] },
};

/** Those of a schedule's slots, or those that are the whole trigger. */
export function ConditionFields({ form }: { form: Form }) {
  const { draft, faults } = form;
  const isSchedule = draft.kind === "schedule";
  const gate = isSchedule ? draft.gate : "when";
  return (
    <Section
      title="Conditions"
      description="New files, changed tables or other pipelines' runs, since this trigger last fired."
    >
      {isSchedule && <NativeSelect label="Each slot" data={GATES} {...form.text("gate")} />}
      {gate && (
        <div tabIndex={-1} data-fault={faults.conditions}>
          <Parts group={draft.conditions} place="" change={(conditions) => form.set({ conditions })} />
          {faults.conditions && (
            <Input.Error mt={6} role="alert">
              {faults.conditions}
            </Input.Error>
          )}
        </div>
      )}
      {isSchedule && gate === "when" && (
        <SimpleGrid cols={2}>
          <TextInput
            label="Deadline"
            placeholder="None"
            description="A time of day, 08:00, or a time after the slot, 2h."
            {...HINT_BELOW}
            {...form.text("deadline")}
          />
          <NativeSelect label="At the deadline" data={AT_DEADLINE} {...form.text("atDeadline")} />
          <TextInput
            label="Fresh within"
            placeholder="By when it usually comes"
            description="A change counts for a slot if it comes at most this long before it: 12h."
            {...HINT_BELOW}
            {...form.text("freshWithin")}
          />
          <NativeSelect
            label="On late data"
            description="A change for a slot that has already run or been skipped."
            data={ON_LATE_DATA}
            {...HINT_BELOW}
            {...form.text("onLateData")}
          />
        </SimpleGrid>
      )}
      {gate === "when" && <Timers form={form} />}
      {gate === "only_if" && <Silence form={form} />}
    </Section>
  );
}

/** `place` numbers the group within those around it, as `2.1.`, and is empty for the outermost. */
function Parts({ group, place, change }: { group: Clause; place: string; change: (group: Clause) => void }) {
  const word = group.any ? "any" : "all";
  const parts = group[word] ?? [];
  const mayNest = place.split(".").length < MAX_DEPTH;
  return (
    <Stack gap="xs" flex={1}>
      <NativeSelect
        w={200}
        aria-label="Needs"
        data={[
          { value: "all", label: "All of these" },
          { value: "any", label: "Any of these" },
        ]}
        value={word}
        onChange={(event) => change({ [event.target.value]: parts })}
      />
      {parts.map((part, index) => {
        const [source, name] = [sourceOf(part), `${place}${index + 1}`];
        const replace = (...others: Clause[]) => change({ [word]: parts.toSpliced(index, 1, ...others) });
        return (
          <Group
            key={name}
            role="group"
            aria-label={`Condition ${name}`}
            className={classes.panel}
            align="start"
            wrap="nowrap"
          >
            {source ? (
              <Leaf
                source={source}
                keys={part[source] ?? {}}
                change={(keys) => replace({ [source]: keys })}
              />
            ) : (
              <Parts group={part} place={`${name}.`} change={replace} />
            )}
            <CloseButton aria-label={`Remove condition ${name}`} onClick={() => replace()} />
          </Group>
        );
      })}
      <Group gap="xs">
        {Object.entries(ADDITIONS)
          .filter(([, part]) => mayNest || sourceOf(part))
          .map(([label, part]) => (
            <Button
              key={label}
              variant="default"
              leftSection={<Plus size={13} role="img" aria-label="Add" />}
              onClick={() => change({ [word]: [...parts, part] })}
            >
              {label}
            </Button>
          ))}
      </Group>
    </Stack>
  );
}

function Leaf({ source, keys, change }: { source: Source; keys: Entry; change: (keys: Entry) => void }) {
  const list = (key: string) => ({
    value: (keys[key] ?? []) as string[],
    onChange: (value: string[]) => change({ ...keys, [key]: value }),
  });
  const text = (key: string, usual = "") => ({
    value: (keys[key] ?? usual) as string,
    onChange: (event: { target: { value: string } }) => change({ ...keys, [key]: event.target.value }),
  });
  return (
    <SimpleGrid cols={{ base: 1, sm: 2 }} flex={1}>
      {source === "file_arrival" && (
        <>
          <TextInput label="Location" placeholder="landing/" {...text("url")} />
          <PatternsInput label="Only files matching" placeholder="*.csv" {...list("include")} />
        </>
      )}
      {source === "table_update" && (
        <>
          <TagsInput label="Table names" placeholder="catalog.schema.table" {...list("table_names")} />
          <NativeSelect label="Met when" data={TABLE_CONDITIONS} {...text("condition", "ANY_UPDATED")} />
        </>
      )}
      {source === "run_after" && (
        <>
          <PipelinesInput {...list("pipelines")} />
          <NativeSelect label="Met when each" data={OUTCOMES} {...text("outcome", "success")} />
        </>
      )}
    </SimpleGrid>
  );
}
