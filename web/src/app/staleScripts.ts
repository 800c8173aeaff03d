/**
 * A script or a style that could not be fetched stays failed for as long as the page lives, and after a
 * deploy its name is gone. Only loading the page anew helps, and only once the server answers.
 */
import { useEffect } from "react";
import { pathPrefix } from "../lib/served";

const ASK_EVERY_MS = 1000;
const LEAST_MS_BETWEEN_RELOADS = 10_000; // Should a file be missing for good.
const RELOADED_AT = "reloaded at";

const failures = new WeakSet<object>();

addEventListener("vite:preloadError", (event) => failures.add(event.payload));

export function isUnfetched(error: unknown): boolean {
  return error instanceof Error && failures.has(error);
}

/** It leaves a page alone that has a draft. */
export function useReloadWhenReachable() {
  useEffect(() => {
    const stop = new AbortController();
    let timer: number | undefined;
    async function ask() {
      const answer = await fetch(`${pathPrefix}/`, { method: "HEAD", signal: stop.signal }).catch(() => null);
      if (stop.signal.aborted) return;
      const isDue = Date.now() - Number(sessionStorage.getItem(RELOADED_AT)) > LEAST_MS_BETWEEN_RELOADS;
      if (answer?.ok && isDue && dispatchEvent(new Event("beforeunload", { cancelable: true }))) {
        sessionStorage.setItem(RELOADED_AT, String(Date.now()));
        location.reload();
      } else timer = window.setTimeout(ask, ASK_EVERY_MS);
    }
    void ask();
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, []);
}
