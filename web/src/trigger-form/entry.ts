/** From the draft to the keys of a triggers.yaml entry: all of them to create, the changed ones to edit. */
import { inForm, jsonOf, read, type Variables } from "../variables/draft";
import { calendarKeys } from "./calendar";
import { type Clause, sourceOf, ungrouped } from "./conditions";
import {
  type Amount,
  BLANK,
  type Draft,
  type Entry,
  type Field,
  isRecurring,
  maySkip,
  SLA_SECONDS,
  sectionOf,
} from "./draft";
import { merged } from "./merging";

const WRAPPABLE = ["periodic", "file_arrival", "table_update"];
const SENT_WHOLE = ["when", "only_if", "run_after", "signature", "concurrency"];
const TIMING = ["schedule_interval", "quartz_cron_expression", "run_after", ...WRAPPABLE];

/** Only what the form shows for this kind of trigger, and of that only what is not the default. */
export function entryOf(draft: Draft): Entry {
  const { variables = {} } = read(draft.variables);
  return given({
    name: draft.name.trim(),
    description: draft.description.trim(),
    tags: draft.tags,
    ...whenOf(draft),
    sla: draft.hasSla && Number((Number(draft.sla) * SLA_SECONDS[draft.slaUnit]).toFixed(3)),
    envs: draft.envs,
    variables,
    settings: given({
      timeout: number(draft.timeout),
      timeout_status: unlessDefault(draft, "timeoutStatus"),
      allow_blocks_to_fail: draft.keepRunning,
      priority: number(draft.priority),
      pipeline_run_limit: number(draft.runLimit),
      on_pipeline_run_limit_reached: draft.onLimit,
      skip_if_previous_running: maySkip(draft) && draft.skipIfRunning,
      ...(isRecurring(draft) && {
        landing_time_enabled: draft.landing,
        create_initial_pipeline_run: draft.initialRun,
        catch_up: unlessDefault(draft, "catchUp"),
      }),
    }),
  });
}

export function scheduleOf(draft: Draft): Entry {
  const { frequency } = draft;
  const cronKey = draft.dialect === "quartz" ? "quartz_cron_expression" : "schedule_interval";
  return given({
    ...(frequency === "periodic"
      ? { periodic: given({ interval: number(draft.interval), unit: draft.unit }) }
      : frequency === "cron"
        ? { [cronKey]: draft.cron.trim() }
        : { schedule_interval: frequency }),
    timezone: unlessDefault(draft, "timezone"),
    dst: isRecurring(draft) && unlessDefault(draft, "dst"),
    start_time: draft.hasStart && draft.start,
    ...(isRecurring(draft) && calendarKeys(draft, given)),
  });
}

/** The body of a PATCH. Whatever it does not name stays as it is stored, shown by the form or not. */
export function changesOf(stored: Entry, before: Draft, after: Draft): Entry {
  const [old, wanted] = [entryOf(before), entryOf(after)];
  const changes = difference(old, wanted);
  for (const key of ["settings", ...WRAPPABLE.filter((each) => each in wanted)]) {
    if (key in changes) changes[key] = difference(sectionOf(old, key), sectionOf(wanted, key));
  }
  for (const key of SENT_WHOLE.filter((each) => changes[each] && stored[each])) {
    const asStored = (entry: Entry) =>
      sourceOf(stored[key] as Clause) ? ungrouped(sectionOf(entry, key)) : entry[key];
    changes[key] = merged(asStored(old), asStored(wanted), stored[key]);
  }
  if ("timezone" in changes && after.kind === "schedule") {
    // The zone may be stored under another key, which a null would not reach.
    changes.timezone = after.timezone;
    // A stored start may carry an offset, while the form shows it on the clocks of the zone.
    if (wanted.start_time) changes.start_time = wanted.start_time;
  }
  const hasNewTiming = TIMING.some((key) => changes[key]);
  for (const key of TIMING.filter((each) => changes[each] === null)) {
    // The server displaces an old schedule wherever it is kept. With no new one, we must say where.
    if (hasNewTiming || !(key in stored)) delete changes[key];
    if (!hasNewTiming && key in sectionOf(stored, "trigger")) changes.trigger = { [key]: null };
  }
  // A default that was written out is no difference, but is refused once no slot waits.
  if (stored.on_late_data && !(after.kind === "schedule" && wanted.when)) changes.on_late_data = null;
  if (after.kind === "conditions" && stored.schedule) {
    // Conditions do not displace a schedule, and its section may be what says that the trigger is off.
    const { pause_status } = sectionOf(stored, "schedule");
    Object.assign(changes, { schedule: null, ...given({ pause_status }) });
  }
  return changes;
}

/** The fields that differ in what they mean, so not variables that were only reformatted. */
export function changedFields(before: Draft, after: Draft): Field[] {
  const meaning = (draft: Draft, field: Field) =>
    jsonOf(field === "variables" ? read(draft.variables) : draft[field]);
  return (Object.keys(BLANK) as Field[]).filter((field) => meaning(before, field) !== meaning(after, field));
}

/** Someone else's version, with what the user changed put on top. */
export function rebased(base: Draft, mine: Draft, theirs: Draft): Draft {
  const changed = changedFields(base, mine);
  const groups = mine.gate === theirs.gate ? TOGETHER : [...TOGETHER, GATED];
  const whole = groups.filter((group) => group.some((field) => changed.includes(field))).flat();
  const onTop = (field: Field) => {
    if (whole.includes(field)) return mine[field];
    if (field === "conditions") return mergedConditions(base[field], mine[field], theirs[field]);
    if (field !== "variables") return merged(base[field], mine[field], theirs[field]);
    const [old, my, their] = [base, mine, theirs].map((draft) => read(draft.variables).variables);
    return my ? inForm(merged(old, my, their) as Variables) : mine.variables;
  };
  return { ...theirs, ...Object.fromEntries([...changed, ...whole].map((field) => [field, onTop(field)])) };
}

/** One may have changed `all` to `any` while the other changed what is in it. */
function mergedConditions(...versions: [Clause, Clause, Clause]): Clause {
  const [base, mine, theirs] = versions.map((each) => ({
    isAny: "any" in each,
    items: each.any ?? each.all,
  }));
  const { isAny, items } = merged(base, mine, theirs) as { isAny: boolean; items: Clause[] };
  return isAny ? { any: items } : { all: items };
}

const GATED: Field[] = ["gate", "conditions", "deadline", "atDeadline", "freshWithin", "onLateData"];
// Half of one person's schedule and half of another's would be something that neither wrote.
const TOGETHER: Field[][] = [
  ["kind", "frequency", "dialect", "cron", "interval", "unit"],
  ["hasStart", "start"],
  ["hasSla", "sla", "slaUnit"],
];

function whenOf(draft: Draft): Entry {
  const timers = {
    wait_after_last_change_seconds: number(draft.quietSeconds),
    max_wait_seconds: number(draft.maxWaitSeconds),
    min_time_between_triggers_seconds: number(draft.cooldownSeconds),
    poll_seconds: number(draft.pollSeconds),
  };
  const silence = { alert_if_silent_for: draft.silentFor.trim() };
  const waiting = { when: { ...draft.conditions, ...given(timers) }, ...silence };
  switch (draft.kind) {
    case "schedule": {
      const gate = isRecurring(draft) && draft.gate;
      const atDeadline = draft.atDeadline.split(",").filter(Boolean);
      const onlyIf = { ...draft.conditions, ...given({ poll_seconds: timers.poll_seconds }) };
      return {
        ...scheduleOf(draft),
        ...(gate === "when" && {
          ...waiting,
          deadline: draft.deadline.trim(),
          at_deadline: atDeadline,
          fresh_within: draft.freshWithin.trim(),
          on_late_data: unlessDefault(draft, "onLateData"),
        }),
        ...(gate === "only_if" && { only_if: onlyIf, ...silence }),
      };
    }
    case "conditions":
      return waiting;
    case "run_after":
      return {
        ...silence,
        run_after: given({ pipelines: draft.upstreams, outcome: unlessDefault(draft, "outcome"), ...timers }),
      };
    case "file_arrival":
      return {
        ...silence,
        file_arrival: {
          ...given({
            url: draft.url.trim(),
            include: draft.include,
            ignore: draft.ignore,
            marker: draft.marker.trim(),
            max_files_per_run: number(draft.maxFiles),
            ...timers,
          }),
          ...(!draft.onChange && { on_change: false }),
        },
      };
    case "table_update":
      return {
        ...silence,
        table_update: given({
          table_names: draft.tables,
          condition: unlessDefault(draft, "condition"),
          ...timers,
        }),
      };
    default:
      return { schedule_type: draft.kind, ...requestRulesOf(draft) };
  }
}

function requestRulesOf(draft: Draft): Entry {
  const { scheme, secretNames } = draft;
  const tolerance_seconds = scheme !== "github" && number(draft.toleranceSeconds);
  const key = draft.keyName.trim();
  return {
    signature:
      draft.kind === "api" && scheme && given({ scheme, secret_env: secretNames, tolerance_seconds }),
    concurrency:
      key && given({ key, limit: number(draft.keyLimit), on_limit: unlessDefault(draft, "onKeyLimit") }),
  };
}

function difference(old: Entry, wanted: Entry): Entry {
  const keys = [...new Set([...Object.keys(old), ...Object.keys(wanted)])];
  return Object.fromEntries(
    keys.filter((key) => jsonOf(old[key]) !== jsonOf(wanted[key])).map((key) => [key, wanted[key] ?? null]),
  );
}

function given(entry: Entry): Entry {
  const isEmpty = (value: unknown) =>
    value == null ||
    value === false ||
    value === "" ||
    (typeof value === "object" && !Object.keys(value).length);
  return Object.fromEntries(Object.entries(entry).filter(([, value]) => !isEmpty(value)));
}

function unlessDefault(draft: Draft, field: Field): unknown {
  return draft[field] === BLANK[field] ? undefined : draft[field];
}

function number(amount: Amount): number | undefined {
  return amount === "" ? undefined : Number(amount);
}
