/** What is wrong with a draft, by field: what the form can see by itself, and what the server answers. */
import { read } from "../variables/draft";
import type { Draft, Field } from "./draft";

export type Faults = Partial<Record<Field, string>>;

const MAX_NAME_LENGTH = 255;
const MAX_TAG_LENGTH = 70;

const FIELD_OF_KEY: Record<string, Field> = {
  name: "name",
  description: "description",
  tags: "tags",
  schedule_interval: "cron",
  quartz_cron_expression: "cron",
  interval: "interval",
  timezone: "timezone",
  timezone_id: "timezone",
  start_time: "start",
  calendar: "calendarName",
  on_day_off: "onDayOff",
  working_day: "workingDays",
  blackouts: "blackouts",
  end_time: "endTime",
  spread: "spread",
  when: "conditions",
  only_if: "conditions",
  deadline: "deadline",
  at_deadline: "atDeadline",
  fresh_within: "freshWithin",
  on_late_data: "onLateData",
  alert_if_silent_for: "silentFor",
  pipelines: "upstreams",
  secret_env: "secretNames",
  tolerance_seconds: "toleranceSeconds",
  key: "keyName",
  limit: "keyLimit",
  url: "url",
  include: "include",
  ignore: "ignore",
  marker: "marker",
  max_files_per_run: "maxFiles",
  table_names: "tables",
  wait_after_last_change_seconds: "quietSeconds",
  max_wait_seconds: "maxWaitSeconds",
  min_time_between_triggers_seconds: "cooldownSeconds",
  poll_seconds: "pollSeconds",
  dst: "dst",
  envs: "envs",
  timeout: "timeout",
  sla: "sla",
  priority: "priority",
  pipeline_run_limit: "runLimit",
  variables: "variables",
};

/** Faults that no more typing can mend, which are shown at once. */
export function faultsWhileTyping(draft: Draft): Faults {
  const nameLength = [...draft.name.trim()].length;
  const longTag = draft.tags.map((tag) => [...tag].length).find((length) => length > MAX_TAG_LENGTH);
  return present({
    name:
      nameLength > MAX_NAME_LENGTH &&
      `A name holds at most ${MAX_NAME_LENGTH} characters, not ${nameLength}.`,
    tags: longTag !== undefined && `A tag holds at most ${MAX_TAG_LENGTH} characters, not ${longTag}.`,
  });
}

export function faultsOf(draft: Draft): Faults {
  const isSchedule = draft.kind === "schedule";
  return {
    ...present({
      name: !/[\p{L}\p{N}]/u.test(draft.name) && "A name needs at least one letter or digit.",
      cron: isSchedule && draft.frequency === "cron" && !draft.cron.trim() && "Enter a cron expression.",
      interval:
        isSchedule && draft.frequency === "periodic" && !Number(draft.interval) && "Enter a number above 0.",
      start: isSchedule && draft.hasStart && !draft.start && "Choose a date and a time.",
      url: draft.kind === "file_arrival" && !draft.url.trim() && "Enter a folder or a URL to watch.",
      tables: draft.kind === "table_update" && !draft.tables.length && "Add at least one table.",
      upstreams: draft.kind === "run_after" && !draft.upstreams.length && "Add at least one pipeline.",
      sla: draft.hasSla && !Number(draft.sla) && "Enter a time above 0.",
      variables: read(draft.variables).error,
    }),
    ...faultsWhileTyping(draft),
  };
}

/** The server names a key by its path in the entry, such as `trigger.table_update.table_names[1]`. */
export function faultsFromServer(fields: Record<string, string>): Faults {
  const faults: Faults = {};
  for (const [path, message] of Object.entries(fields)) {
    const field = path
      .split(/[.[]/)
      .map((key) => FIELD_OF_KEY[key])
      .find(Boolean);
    if (field) faults[field] ??= message;
  }
  return faults;
}

function present(faults: Partial<Record<Field, string | false>>): Faults {
  return Object.fromEntries(Object.entries(faults).filter(([, fault]) => fault));
}
