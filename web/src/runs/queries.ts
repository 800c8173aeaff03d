import { useQuery } from "@tanstack/react-query";
import { answer, api, type Schemas } from "../api/client";
import { parseExactly } from "../variables/exact";

export type Run = Schemas["RunView"];
export type RunDetail = Schemas["RunDetail"];

export const RUN_STATUSES = ["queued", "running", "completed", "failed", "cancelled"];

export function hasEnded(run: { status: Run["status"] }): boolean {
  return run.status !== "queued" && run.status !== "running";
}

export function runKey(id: number) {
  return ["run", id, "without event"];
}

async function readRun(id: number, event: boolean, signal: AbortSignal): Promise<RunDetail> {
  const params = { path: { run_id: id }, query: { event } };
  return parseExactly(await answer(api.GET("/api/v1/runs/{run_id}", { params, parseAs: "text", signal })));
}

export function useRun(id: number) {
  return useQuery({ queryKey: runKey(id), queryFn: ({ signal }) => readRun(id, false, signal) });
}

/** An event can be many megabytes and only a retry changes it, so it is read once, when asked for. */
export function useEvent({ id, retries }: Run) {
  return useQuery({
    queryKey: ["run", id, "event", retries],
    queryFn: async ({ signal }) => (await readRun(id, true, signal)).event,
    staleTime: Number.POSITIVE_INFINITY,
    gcTime: 30_000,
    meta: { live: false },
  });
}

/** What executes and has logs: the blocks, with each one that repeats replaced by its items. */
export function instancesOf(run: RunDetail): Schemas["InstanceView"][] {
  return run.blocks.flatMap((block) => block.items ?? [block]);
}

/** The block or item whose failure came first, of those that stand. */
export function firstFailure(run: RunDetail): Schemas["InstanceView"] | undefined {
  const endOf = ({ attempts }: Schemas["InstanceView"]) => Date.parse(attempts.at(-1)?.finished_at ?? "");
  return instancesOf(run)
    .filter(({ status }) => status === "failed")
    .sort((one, other) => endOf(one) - endOf(other))[0];
}

/** The name of the block that has this name, or an item of this name. */
export function blockOf(run: RunDetail, name: string | undefined): string | undefined {
  return run.blocks.find((block) => block.name === name || block.items?.some((item) => item.name === name))
    ?.name;
}

/** Why an attempt ended as it did, if that needs saying. */
export function reasonOf(attempt: Schemas["AttemptView"] | undefined): string | undefined {
  const mark = attempt?.marked;
  return mark ? `Marked by ${mark.by}${mark.note ? `: ${mark.note}` : ""}` : (attempt?.error ?? undefined);
}
