let known: string | undefined;

/** Asked only when needed: a page's first use of `Intl` takes tens of milliseconds. */
export function browserZone(): string {
  known ??= Intl.DateTimeFormat().resolvedOptions().timeZone;
  return known;
}

/** Where the browser keeps the viewer's choice between local time and UTC. */
export const LOCAL_TIME_KEY = "tocsin.local-time";

/** Of a fixed offset, such as `+02:00` or `GMT-5`. */
export function offsetMinutes(zone: string): number | undefined {
  const [, sign, hours, minutes = "0"] = /^(?:GMT|UTC?)?([+-])(\d\d?)(?::?(\d\d))?$/i.exec(zone.trim()) ?? [];
  return sign ? Number(`${sign}1`) * (Number(hours) * 60 + Number(minutes)) : undefined;
}

const plain = (name: string) => name.trim().toLowerCase().replaceAll(" ", "_");

/** The zone that has this name, or the only one that has this city. Never one that is merely like it. */
export function zoneNamed(text: string, zones: string[]): string | undefined {
  const inCity = zones.filter((zone) => plain(zone).endsWith(`/${plain(text)}`));
  return zones.find((zone) => plain(zone) === plain(text)) ?? (inCity.length === 1 ? inCity[0] : undefined);
}

/** The zones in which a word begins with this text. The one that it names comes first. */
export function zonesLike(text: string, zones: string[]): string[] {
  const words = (name: string) => `/${plain(name).replace(/[_-]/g, "/")}`;
  const like = zones.filter((zone) => words(zone).includes(words(text)));
  return [...new Set([zoneNamed(text, zones) ?? [], like].flat())];
}
