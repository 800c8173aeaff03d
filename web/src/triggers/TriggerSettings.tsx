import { Code, Group, Stack, Title } from "@mantine/core";
import type { ReactNode } from "react";
import type { Schemas } from "../api/client";
import { useProject } from "../api/viewer";
import { Facts } from "../components/Facts";
import { TagChip } from "../components/TagChip";
import { TextLink } from "../components/TextLink";
import { Time } from "../components/Time";
import { paths } from "../lib/paths";
import { formatDuration } from "../lib/time";
import { counted, grouped, sentenceCase } from "../lib/words";
import { wallTime } from "../trigger-form/wallTime";
import { jsonOf } from "../variables/draft";
import { matchersOf, requestFacts, type Trigger, typeName } from "./trigger";
import classes from "./triggers.module.css";

const NAMES: Record<string, string> = {
  url: "Location",
  table_names: "Tables",
  sla: "SLA",
  envs: "Environments",
  dst: "Daylight saving",
  skip_if_previous_running: "Skip if running",
  allow_blocks_to_fail: "Blocks may fail",
  create_initial_pipeline_run: "Initial run",
  landing_time_enabled: "Landing time",
  pipeline_run_limit: "Run limit",
  on_pipeline_run_limit_reached: "At the limit",
  wait_after_last_change_seconds: "Wait for quiet",
  max_wait_seconds: "Longest wait",
  min_time_between_triggers_seconds: "Least gap",
  poll_seconds: "Poll every",
  on_day_off: "On a day off",
  alert_if_silent_for: "Silence alert",
};

const CHOICES: Record<string, Record<string, string>> = {
  on_day_off: { skip: "Skip", next: "Next working day", previous: "Previous working day", run: "Run" },
  catch_up: { latest: "The latest missed slot", all: "Every missed slot", none: "No missed slot" },
  on_late_data: { next_run: "The next run is told", rerun: "Its slot runs again" },
  condition: { ANY_UPDATED: "Any has changed", ALL_UPDATED: "All have changed" },
};

function inWords(key: string, value: unknown): ReactNode {
  if (typeof value === "string") return CHOICES[key]?.[value] ?? value;
  if (typeof value === "boolean") return value ? "Yes" : "No";
  if (/^(sla|timeout|.*_seconds)$/.test(key)) return Number(value) ? formatDuration(Number(value)) : null;
  return Array.isArray(value) ? value.join(", ") || null : value == null ? null : String(value);
}

function described(keys: object): Record<string, ReactNode> {
  return Object.fromEntries(
    Object.entries(keys).map(([key, value]) => [NAMES[key] ?? sentenceCase(key), inWords(key, value)]),
  );
}

function calendarFacts(definition: Partial<Schemas["TriggerDefinition"]>): Record<string, ReactNode> {
  const { calendar, named_calendar, on_day_off, working_day, end_time, spread } = definition;
  const name = typeof calendar === "string" ? calendar : undefined;
  const days = typeof calendar === "string" ? named_calendar : calendar;
  const blackouts = [...(definition.blackouts ?? []), ...(days?.blackouts ?? [])].map(
    ({ start, end, days, reason }) =>
      [days?.join(" "), start && `${start} to ${end}`, reason && `(${reason})`].filter(Boolean).join(" "),
  );
  const daysOff = Object.keys(days?.days_off ?? {});
  return described({
    name,
    holidays: days?.holidays,
    weekend: days?.weekend,
    days_off: daysOff.length > 6 ? counted(daysOff.length, "day") : daysOff,
    on_day_off,
    working_day,
    blackouts,
    end_time,
    spread,
  });
}

export function TriggerSettings({ trigger }: { trigger: Trigger }) {
  const definition = (trigger.definition ?? {}) as Partial<Schemas["TriggerDefinition"]>;
  const { sla, envs, dst, settings, start_time, variables = {} } = definition;
  const { deadline, at_deadline, fresh_within, on_late_data, alert_if_silent_for } = definition;
  const { file_arrival, table_update } = { ...definition, ...definition.trigger };
  const { bundle } = useProject();
  const isSchedule = trigger.type === "schedule";
  const zone = trigger.timezone ?? "UTC";
  const general = {
    Type: typeName(trigger.type),
    Pipeline: <TextLink to={paths.pipeline(trigger.pipeline)}>{trigger.pipeline}</TextLink>,
    Frequency: trigger.frequency && <Code>{trigger.frequency}</Code>,
    Fires: trigger.summary,
    "Time zone": (isSchedule || trigger.timezone !== "UTC") && trigger.timezone,
    "Not before": start_time && `${wallTime(start_time, zone).replace("T", " ")} ${zone}`,
    Next: trigger.next_at && <Time value={trigger.next_at} />,
    "Run starts": trigger.next_at && trigger.starts_at !== trigger.next_at && (
      <Time value={trigger.starts_at} />
    ),
    ...described({
      ...file_arrival,
      ...table_update,
      ...definition.run_after,
      dst,
      envs,
      deadline,
      at_deadline,
      fresh_within,
      on_late_data,
      alert_if_silent_for,
    }),
    ...requestFacts(trigger),
    "Files waiting": trigger.pending_files === null ? null : grouped(trigger.pending_files),
    Tags: trigger.tags.length > 0 && (
      <Group gap={4}>
        {trigger.tags.map((tag) => (
          <TagChip key={tag} tag={tag} />
        ))}
      </Group>
    ),
    "Stored in": trigger.in_code
      ? bundle
        ? "The bundle"
        : (trigger.defined_in ?? "triggers.yaml")
      : "The database",
    Created: <Time value={trigger.created_at} />,
    ID: trigger.id,
  };
  const values = Object.entries(variables).map(([name, value]) => [
    name,
    <Code key={name}>{jsonOf(value)}</Code>,
  ]);
  const matchers = matchersOf(trigger).map(({ name, pattern }, index) => [
    `${index + 1}. ${name ?? ""}`,
    <Code key={jsonOf(pattern)}>{jsonOf(pattern)}</Code>,
  ]);
  return (
    <Stack gap="xs">
      <Panel title="Settings" facts={general} />
      <Panel title="Business calendar" facts={calendarFacts(definition)} />
      <Panel title="Event matchers" facts={Object.fromEntries(matchers)} />
      <Panel title="Run settings" facts={described({ ...settings, sla })} />
      <Panel title="Variables" facts={Object.fromEntries(values)} />
    </Stack>
  );
}

function Panel({ title, facts }: { title: string; facts: Record<string, ReactNode> }) {
  if (Object.values(facts).every((value) => value == null)) return null;
  return (
    <section aria-label={title} className={classes.panel}>
      <Title order={2} mb={8}>
        {title}
      </Title>
      <Facts facts={facts} />
    </section>
  );
}
