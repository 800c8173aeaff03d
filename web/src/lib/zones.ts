let known: string | undefined;

/** Asked only when needed: a page's first use of `Intl` takes tens of milliseconds. */
export function browserZone(): string {
  known ??= Intl.DateTimeFormat().resolvedOptions().timeZone;
  return known;
}

/** Where the browser keeps the viewer's choice between local time and UTC. */
export const LOCAL_TIME_KEY = "tocsin.local-time";
