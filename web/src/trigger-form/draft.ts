/** What the form holds, and how a stored definition fills it. */
import { inForm, NO_VARIABLES, type Variables, type VariablesDraft } from "../variables/draft";
import { type Blackout, calendarFields } from "./calendar";
import { groupOf, NO_CONDITIONS } from "./conditions";
import { wallTime } from "./wallTime";

export type Entry = Record<string, unknown>;
export type Kind =
  "schedule" | "api" | "file_arrival" | "table_update" | "event" | "run_after" | "conditions";
/** What a number input holds: text while it is empty or half typed. */
export type Amount = number | string;

export const PRESETS = ["@once", "@hourly", "@daily", "@weekly", "@monthly", "@always_on"] as const;
export type Frequency = (typeof PRESETS)[number] | "periodic" | "cron";
export const SLA_SECONDS = { days: 86_400, hours: 3600, minutes: 60, seconds: 1 };
export type SlaUnit = keyof typeof SLA_SECONDS;

export const BLANK = {
  kind: "schedule" as Kind,
  name: "",
  description: "",
  tags: [] as string[],

  frequency: "@daily" as Frequency,
  dialect: "unix" as "unix" | "quartz",
  cron: "",
  interval: 15 as Amount,
  unit: "MINUTES",
  timezone: "UTC",
  dst: "standard",
  hasStart: false,
  start: "",
  landing: false,

  calendarName: "",
  holidays: [] as string[],
  daysOff: [] as string[],
  weekend: [] as string[],
  hasNoWeekend: false,
  calendarBlackouts: [] as Blackout[], // Not shown, but a calendar is replaced whole.
  onDayOff: "skip",
  workingDays: [] as string[],
  blackouts: [] as Blackout[],
  endTime: "",
  spread: "",

  gate: "",
  conditions: NO_CONDITIONS,
  deadline: "",
  atDeadline: "",
  freshWithin: "",
  onLateData: "next_run",
  silentFor: "",

  scheme: "",
  secretNames: [] as string[],
  toleranceSeconds: "" as Amount,
  keyName: "",
  keyLimit: "" as Amount,
  onKeyLimit: "wait",

  upstreams: [] as string[],
  outcome: "success",
  url: "",
  include: [] as string[],
  ignore: [] as string[],
  onChange: true,
  marker: "",
  maxFiles: "" as Amount,
  tables: [] as string[],
  condition: "ANY_UPDATED",
  quietSeconds: "" as Amount,
  maxWaitSeconds: "" as Amount,
  cooldownSeconds: "" as Amount,
  pollSeconds: "" as Amount,

  timeout: "" as Amount,
  timeoutStatus: "failed",
  hasSla: false,
  sla: "" as Amount,
  slaUnit: "minutes" as SlaUnit,
  keepRunning: false,
  skipIfRunning: false,
  initialRun: false,
  catchUp: "latest",
  priority: "" as Amount,
  runLimit: "" as Amount,
  onLimit: "",
  envs: [] as string[],

  variables: NO_VARIABLES as VariablesDraft,
};
export type Draft = typeof BLANK;
export type Field = keyof Draft;

export function isRecurring(draft: Draft): boolean {
  return draft.kind === "schedule" && draft.frequency !== "@once" && draft.frequency !== "@always_on";
}

/** A data trigger never skips: its changes wait. */
export function maySkip(draft: Draft): boolean {
  return ["schedule", "api", "event"].includes(draft.kind);
}

export function sectionOf(entry: Entry, key: string): Entry {
  return (entry[key] ?? {}) as Entry;
}

/** `kind` and `timezone` are the server's reading of the definition, which may give them in several ways. */
export function draftOf(definition: Entry, kind: Kind, timezone: string): Draft {
  const wrapped = (key: string) => (definition[key] ?? sectionOf(definition, "trigger")[key] ?? {}) as Entry;
  const [files, tables, periodic] = [wrapped("file_arrival"), wrapped("table_update"), wrapped("periodic")];
  const gate = ["when", "only_if"].find((key) => definition[key]);
  const [when, after] = [sectionOf(definition, gate ?? "when"), sectionOf(definition, "run_after")];
  const timers = { ...files, ...tables, ...after, ...when };
  const [signature, concurrency] = [sectionOf(definition, "signature"), sectionOf(definition, "concurrency")];
  const settings = sectionOf(definition, "settings");
  const given = {
    name: definition.name,
    description: definition.description,
    tags: definition.tags,
    ...frequencyOf(definition, periodic),
    interval: amount(periodic.interval),
    unit: periodic.unit,
    dst: definition.dst,
    hasStart: Boolean(definition.start_time),
    start: definition.start_time && wallTime(definition.start_time as string, timezone),
    landing: settings.landing_time_enabled,
    ...calendarFields(definition),
    gate: kind === "schedule" ? gate : undefined,
    conditions: groupOf(when),
    deadline: definition.deadline,
    atDeadline: (definition.at_deadline as string[] | undefined)?.toSorted().join(),
    freshWithin: definition.fresh_within,
    onLateData: definition.on_late_data,
    silentFor: definition.alert_if_silent_for,
    scheme: signature.scheme,
    secretNames: signature.secret_env,
    toleranceSeconds: amount(signature.tolerance_seconds),
    keyName: concurrency.key,
    keyLimit: amount(concurrency.limit),
    onKeyLimit: concurrency.on_limit,
    upstreams: after.pipelines,
    outcome: after.outcome,
    url: files.url,
    include: files.include,
    ignore: files.ignore,
    onChange: files.on_change,
    marker: files.marker,
    maxFiles: amount(files.max_files_per_run),
    tables: tables.table_names,
    condition: tables.condition,
    quietSeconds: amount(timers.wait_after_last_change_seconds),
    maxWaitSeconds: amount(timers.max_wait_seconds),
    cooldownSeconds: amount(timers.min_time_between_triggers_seconds),
    pollSeconds: amount(timers.poll_seconds),
    timeout: amount(settings.timeout),
    timeoutStatus: settings.timeout_status,
    ...slaOf(amount(definition.sla)),
    keepRunning: settings.allow_blocks_to_fail,
    skipIfRunning: settings.skip_if_previous_running,
    initialRun: settings.create_initial_pipeline_run,
    catchUp: settings.catch_up,
    priority: settings.priority ?? undefined, // Here 0 is a choice.
    runLimit: amount(settings.pipeline_run_limit),
    onLimit: settings.on_pipeline_run_limit_reached,
    envs: definition.envs,
    variables: inForm((definition.variables ?? {}) as Variables),
  } satisfies Partial<Record<Field, unknown>>;
  return {
    ...BLANK,
    kind,
    timezone,
    ...Object.fromEntries(Object.entries(given).filter(([, value]) => value != null)),
  };
}

function frequencyOf(definition: Entry, periodic: Entry): Partial<Draft> {
  const quartz =
    definition.quartz_cron_expression ?? sectionOf(definition, "schedule").quartz_cron_expression;
  const unix = definition.schedule_interval;
  if (typeof quartz === "string") return { frequency: "cron", dialect: "quartz", cron: quartz };
  if (typeof unix !== "string") return periodic.unit ? { frequency: "periodic" } : {};
  const preset = PRESETS.find((each) => each === unix.trim().toLowerCase());
  return preset ? { frequency: preset } : { frequency: "cron", cron: unix };
}

function slaOf(seconds: number | undefined): Partial<Draft> {
  if (!seconds) return {};
  const slaUnit =
    (["days", "hours", "minutes"] as const).find((unit) => seconds % SLA_SECONDS[unit] === 0) ?? "seconds";
  return { hasSla: true, sla: seconds / SLA_SECONDS[slaUnit], slaUnit };
}

/** A stored 0 means "off", which the form shows as an empty field. */
function amount(value: unknown): number | undefined {
  return Number(value ?? 0) || undefined;
}
