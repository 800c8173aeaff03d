import { useState } from "react";
import { useSearchParams } from "react-router";
import type { LogChoice } from "./logs/useFollow";
import { firstFailure, instancesOf, type RunDetail } from "./queries";

/** The block and the tab that a run's page shows. They live in the address, so that a link can name them. */
export function useChoice(run: RunDetail) {
  const [search, setSearch] = useSearchParams();
  const [atFirst] = useState(() => culpritOf(run));
  const number = (key: string) => Number(search.get(key)) || undefined;
  const block = search.has("block") ? search.get("block") || undefined : atFirst;
  const choice: LogChoice = { block, attempt: number("attempt"), line: number("line") };
  const tab = search.get("tab") ?? "logs";

  function show({ block = "", attempt, line }: LogChoice, nextTab = tab) {
    const next = new URLSearchParams(block || atFirst ? { block } : {});
    if (attempt) next.set("attempt", String(attempt));
    if (line) next.set("line", String(line));
    if (nextTab !== "logs") next.set("tab", nextTab);
    setSearch(next, { replace: true, flushSync: true });
  }

  return { choice, tab, show };
}

/** A failure that stopped other blocks. In the logs of all, their ends would bury it. */
function culpritOf(run: RunDetail): string | undefined {
  const hasStoppedOthers = instancesOf(run).some(({ attempts }) => attempts.at(-1)?.status === "cancelled");
  return run.status === "failed" && hasStoppedOthers ? firstFailure(run)?.name : undefined;
}
