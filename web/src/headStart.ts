/**
 * A small script that runs before the bundle, so that the server works while the browser does.
 * Without it, the calendar's first paint takes about a sixth longer.
 */
import { sendAhead } from "./api/ahead";
import { api, PAGE_SIZE } from "./api/client";
import { wantedDay } from "./calendar/wanted";
import { pathPrefix, prefersLocalTime } from "./lib/served";
import { browserZone, LOCAL_TIME_KEY } from "./lib/zones";

const ahead = { fetch: sendAhead };
const params = new URLSearchParams(location.search);

void document.fonts.load("1em Inter"); // Or the page would be laid out twice.
void api.GET("/api/v1/me", ahead);
void api.GET("/api/v1/project", ahead);

if (/^(\/triggers)?\/?$/.test(location.pathname.slice(pathPrefix.length))) {
  if (!params.has("tab")) {
    const isLocal = JSON.parse(localStorage.getItem(LOCAL_TIME_KEY) ?? "null") ?? prefersLocalTime;
    const query = wantedDay(params, isLocal ? browserZone() : "UTC");
    void api.GET("/api/v1/calendar", { params: { query }, ...ahead });
  } else if (location.search === "?tab=list") {
    void api.GET("/api/v1/triggers", { params: { query: { limit: PAGE_SIZE } }, ...ahead });
  }
}
