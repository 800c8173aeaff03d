import { useDocumentVisibility } from "@mantine/hooks";
import type { Query } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { queryClient, VIEWER_KEY } from "./queries";
import { type News, SharedStream } from "./windows";

const MIN_INTERVAL_MS = 500;

const logReaders = new Map<() => void, number>();
let stream: SharedStream | undefined;

/** Refetches what is on screen whenever the server reports a change. True while the server is out of reach. */
export function useLiveUpdates(): boolean {
  const [isLost, setLost] = useState(false);
  // A hidden window's timers are slowed, so it could not be relied on to hold the stream.
  const isVisible = useDocumentVisibility() === "visible";
  useEffect(() => {
    if (!isVisible) return;
    const own = new SharedStream([...logReaders.values()], (news) => {
      if (news.kind !== "link") return spread(news);
      setLost(news.isLost);
      if (news.isLost) void queryClient.invalidateQueries({ queryKey: VIEWER_KEY }); // The login may have ended.
    });
    stream = own;
    return () => {
      stream = undefined;
      own.close();
    };
  }, [isVisible]);
  return isLost;
}

/** Calls `read` whenever the run's logs may have grown, until the function that it returns is called. */
export function onLogNews(runId: number, read: () => void): () => void {
  logReaders.set(read, runId);
  stream?.watch([...logReaders.values()]);
  return () => {
    logReaders.delete(read);
    stream?.watch([...logReaders.values()]);
  };
}

function spread(news: News) {
  if (news.kind === "logs") {
    for (const [read, runId] of logReaders) if (news.runs.includes(runId)) read();
    return;
  }
  for (const query of queryClient.getQueryCache().findAll({ type: "active" })) {
    if (query.meta?.live !== false) void refetchSoon(query);
  }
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
