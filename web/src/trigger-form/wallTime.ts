const OFFSET = /^(?:GMT|UTC)?([+-])(\d{1,2})(?::?(\d\d))?$/i;
const ENDS_IN_OFFSET = /(Z|[+-]\d\d:\d\d)$/;

/** A time as the clocks of `zone` show it, in the form that a datetime-local input takes. */
export function wallTime(time: string, zone: string): string {
  const wall = ENDS_IN_OFFSET.test(time) ? inZone(new Date(time), zone) : time;
  return wall.slice(0, 19).replace(/(T\d\d:\d\d):00$/, "$1");
}

function inZone(instant: Date, zone: string): string {
  const [, sign, hours, minutes = "0"] = OFFSET.exec(zone.trim()) ?? [];
  if (!sign) return instant.toLocaleString("sv-SE", { timeZone: zone.trim() }).replace(" ", "T");
  const offset = Number(`${sign}1`) * (Number(hours) * 60 + Number(minutes));
  return new Date(instant.getTime() + offset * 60_000).toISOString();
}
