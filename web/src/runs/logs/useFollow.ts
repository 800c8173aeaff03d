import { useDocumentVisibility } from "@mantine/hooks";
import { useEffect, useRef, useState } from "react";
import { ApiError, answer, api, hasCode, type Schemas } from "../../api/client";
import { queryClient } from "../../api/queries";
import { parseExactly } from "../../variables/exact";
import { hasEnded, type RunDetail, runKey } from "../queries";
import { LogBuffer } from "./buffer";

export type LogChoice = { block?: string; attempt?: number };
type News =
  | Required<Schemas["LogView"]>
  | ({ type: "attempt"; block: string } & Schemas["AttemptView"])
  | { type: "run"; run: RunDetail };

export interface Following {
  buffer: LogBuffer;
  state: "loading" | "live" | "ended" | "cut";
  error?: Error;
  /** Why the server could not give the logs just now, if it said. */
  hindrance?: string;
}

const RECONNECT_MS = 3000;

/** A run's logs from their start, growing until it ends. A retry of the run changes `retries`, and starts it over. */
export function useFollow(runId: number, retries: number, { block, attempt }: LogChoice): Following {
  const [following, show] = useState<Following>({ buffer: new LogBuffer(), state: "loading" });
  const readToEnd = useRef<number>(undefined);
  // A browser opens few connections to one host, so hidden tabs must not hold them.
  const isVisible = useDocumentVisibility() === "visible";

  useEffect(() => {
    if (!isVisible || readToEnd.current === retries) return;
    const stop = new AbortController();
    let timer: number | undefined;
    async function connect() {
      let error: Error | undefined;
      try {
        for await (const update of follow(runId, { block, attempt }, stop.signal)) {
          show(update);
          if (update.state === "ended") readToEnd.current = retries;
        }
      } catch (failure) {
        error = failure as Error;
      }
      if (stop.signal.aborted || readToEnd.current === retries) return;
      const isRefused = error instanceof ApiError && error.code >= 400 && error.code < 500;
      const hindrance = hasCode(error, 503) ? error?.message : undefined;
      show(({ buffer }) => ({ buffer, state: "cut", error: isRefused ? error : undefined, hindrance }));
      if (!isRefused) timer = window.setTimeout(connect, RECONNECT_MS);
    }
    void connect();
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [runId, retries, block, attempt, isVisible]);

  return following;
}

async function* follow(runId: number, choice: LogChoice, signal: AbortSignal): AsyncGenerator<Following> {
  const params = { path: { run_id: runId }, query: { ...choice, event: false } };
  const body = await answer(api.GET("/api/v1/runs/{run_id}/follow", { params, parseAs: "stream", signal }));
  const reader = (body as ReadableStream<BufferSource>).pipeThrough(new TextDecoderStream()).getReader();
  const buffer = new LogBuffer();
  let state: Following["state"] = "loading";
  let rest = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) {
      const news = JSON.parse(line) as News;
      if (news.type === "log") buffer.add(news.block, news.attempt, news.text);
      if (news.type === "attempt" && news.status !== "completed") {
        buffer.note(
          news.block,
          news.number,
          `Attempt ${news.number} ${news.status}${news.error ? `: ${news.error}` : ""}`,
        );
      }
      if (news.type === "run") {
        state = hasEnded(news.run) ? "ended" : "live";
        queryClient.setQueryData(runKey(runId), parseExactly<{ run: RunDetail }>(line).run);
      }
    }
    if (lines.length) yield { buffer, state };
  }
}
