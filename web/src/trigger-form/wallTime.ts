import { clockIn } from "../lib/time";

const ENDS_IN_OFFSET = /(Z|[+-]\d\d:\d\d)$/;

/** A time as the clocks of `zone` show it, in the form that a datetime-local input takes. */
export function wallTime(time: string, zone: string): string {
  const wall = ENDS_IN_OFFSET.test(time) ? inZone(new Date(time), zone) : time;
  return wall.slice(0, 19).replace(/(T\d\d:\d\d):00$/, "$1");
}

function inZone(instant: Date, zone: string): string {
  const { date, time } = clockIn(zone, instant);
  return `${date}T${time}`;
}
