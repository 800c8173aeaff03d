import { useDocumentVisibility } from "@mantine/hooks";
import type { Query } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { pathPrefix } from "../lib/served";
import { queryClient, VIEWER_KEY } from "./queries";

const MIN_INTERVAL_MS = 500;
const RECONNECT_MS = 2000;
const LONGEST_SILENCE_MS = 45_000; // The server speaks every 15 seconds.

/** Refetches what is on screen whenever the server reports a change. True while the server is out of reach. */
export function useLiveUpdates(): boolean {
  const [isLost, setLost] = useState(false);
  // A browser opens only six connections to a host, so hidden tabs give theirs up.
  const isVisible = useDocumentVisibility() === "visible";
  useEffect(() => (isVisible ? listen(setLost) : undefined), [isVisible]);
  return isLost;
}

function listen(setLost: (isLost: boolean) => void): () => void {
  let source: EventSource;
  let timer: number | undefined;

  function after(milliseconds: number, act: () => void) {
    clearTimeout(timer);
    timer = setTimeout(act, milliseconds);
  }

  function heard() {
    setLost(false);
    after(LONGEST_SILENCE_MS, lost);
  }

  function lost() {
    source.close();
    setLost(true);
    void queryClient.invalidateQueries({ queryKey: VIEWER_KEY }); // The login may have ended.
    after(RECONNECT_MS, connect);
  }

  function connect() {
    source = new EventSource(`${pathPrefix}/api/v1/changes`);
    source.addEventListener("error", lost);
    source.addEventListener("alive", heard);
    source.addEventListener("change", () => {
      heard();
      for (const query of queryClient.getQueryCache().findAll({ type: "active" })) {
        if (query.meta?.live !== false) void refetchSoon(query);
      }
    });
  }

  connect();
  return () => {
    clearTimeout(timer);
    source.close();
  };
}

const awaitingRefetch = new WeakSet<Query>();

/** A fetch under way may predate the change. It is left to finish, or a slow one would never be shown. */
async function refetchSoon(query: Query) {
  if (awaitingRefetch.has(query)) return;
  awaitingRefetch.add(query);
  await query.promise?.catch(() => undefined);
  const dueAt = query.state.dataUpdatedAt + (query.meta?.minIntervalMs ?? MIN_INTERVAL_MS);
  // Without data it was due in 1970, and so large a delay would wrap around.
  await new Promise((resolve) => setTimeout(resolve, Math.max(0, dueAt - Date.now())));
  awaitingRefetch.delete(query);
  await queryClient.refetchQueries({ type: "active", predicate: (each) => each === query });
}
