/** A schedule's business calendar: from the stored keys to the form's fields, and back. */
import type { Schemas } from "../api/client";
import type { Draft, Entry } from "./draft";

export type Blackout = Schemas["Blackout"];

export function calendarFields(definition: Partial<Schemas["TriggerDefinition"]>) {
  const { calendar } = definition;
  const own = typeof calendar === "string" ? undefined : calendar;
  return {
    calendarName: own ? undefined : calendar,
    holidays: own?.holidays,
    weekend: own?.weekend,
    hasNoWeekend: own?.weekend?.length === 0,
    daysOff: own?.days_off && Object.entries(own.days_off).map((pair) => pair.join(" ")),
    calendarBlackouts: own?.blackouts,
    onDayOff: definition.on_day_off,
    workingDays: definition.working_day?.map(String),
    blackouts: definition.blackouts,
    endTime: definition.end_time,
    spread: definition.spread,
  };
}

/** `given` drops what is empty. */
export function calendarKeys(draft: Draft, given: (entry: Entry) => Entry): Entry {
  const daysOff = draft.daysOff.map((text) => text.trim().split(/\s+(.*)/));
  const own = {
    ...given({
      holidays: draft.holidays,
      days_off: Object.fromEntries(daysOff.map(([date, name]) => [date, name ?? "a day off"])),
      blackouts: draft.calendarBlackouts,
    }),
    ...(draft.hasNoWeekend ? { weekend: [] } : given({ weekend: draft.weekend })),
  };
  return {
    calendar: draft.calendarName.trim() || own,
    on_day_off: draft.onDayOff !== "skip" && draft.onDayOff,
    working_day: draft.workingDays.map((text) => (/^-?\d+$/.test(text) ? Number(text) : text)),
    blackouts: draft.blackouts.map(given),
    end_time: draft.endTime.trim(),
    spread: draft.spread.trim(),
  };
}
