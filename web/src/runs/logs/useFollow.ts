import { useEffect, useState } from "react";
import { ApiError, answer, api, hasCode } from "../../api/client";
import { onLogNews } from "../../api/live";
import { LogBuffer } from "./buffer";

/** `line` is one to open at. */
export type LogChoice = { block?: string; attempt?: number; line?: number };

export interface Following {
  buffer: LogBuffer;
  state: "loading" | "live" | "ended" | "cut";
  error?: Error;
  /** Why the server could not give the logs just now, if it said. */
  hindrance?: string;
}

const RETRY_MS = 3000;
const REST_FOR_EACH_MS_OF_WORK = 3; // Or following a run of many items would slow that run down.
const LONGEST_REST_MS = 3000;

/**
 * A run's logs from their start, growing until it ends. A retry of the run changes `retries`, and starts it over.
 * It asks when told that there is news, and so holds none of the browser's six connections.
 */
export function useFollow(runId: number, retries: number, { block, attempt }: LogChoice): Following {
  const [following, show] = useState<Following>({ buffer: new LogBuffer(), state: "loading" });
  useEffect(() => {
    const stop = new AbortController();
    void follow(runId, { block, attempt }, show, stop.signal);
    return () => stop.abort();
  }, [runId, retries, block, attempt]);
  return following;
}

async function follow(runId: number, choice: LogChoice, show: (now: Following) => void, signal: AbortSignal) {
  let buffer = new LogBuffer();
  let cursor: string | undefined;
  let wake = () => {};
  let stopListening: (() => void) | undefined;
  signal.addEventListener("abort", () => stopListening?.());
  while (!signal.aborted) {
    const began = performance.now();
    const woken = new Promise<void>((resolve) => {
      wake = resolve;
    });
    try {
      const params = { path: { run_id: runId }, query: { ...choice, cursor } };
      const news = await answer(api.GET("/api/v1/runs/{run_id}/logs/news", { params, signal }));
      if (signal.aborted) break;
      if (news.is_from_start) buffer = new LogBuffer();
      cursor = news.cursor;
      for (const item of news.items) {
        if ("text" in item) buffer.add(item.block, item.attempt, item.text);
        else if (item.status !== "completed") buffer.end(item.block, item.number, item.status, item.error);
      }
      show({ buffer, state: news.is_done ? "ended" : "live" });
      if (news.is_done) break;
      if (news.is_behind) continue;
      // Not before it is known to be live, as this reopens the stream. It then asks once more, for the gap.
      const isListening = stopListening !== undefined;
      stopListening ??= onLogNews(runId, () => wake());
      await pause(Math.min(LONGEST_REST_MS, REST_FOR_EACH_MS_OF_WORK * (performance.now() - began)));
      if (isListening) await woken;
    } catch (error) {
      if (signal.aborted) break;
      const isRefused = error instanceof ApiError && error.code >= 400 && error.code < 500;
      const hindrance = hasCode(error, 503) ? (error as Error).message : undefined;
      show({ buffer, state: "cut", error: isRefused ? error : undefined, hindrance });
      if (isRefused) break;
      await Promise.race([woken, pause(RETRY_MS)]);
    }
  }
  stopListening?.();
}

function pause(milliseconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}
