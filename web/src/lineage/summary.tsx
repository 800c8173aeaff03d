import { Button, Group, Text } from "@mantine/core";
import { Ban, CircleX, GitBranch } from "lucide-react";
import { answer, api, type Schemas } from "../api/client";
import { Notice } from "../components/Notice";
import { counted } from "../lib/words";

export type Lineage = Schemas["LineageView"];
export type Trouble = "failed" | "blocked";

export function fetchLineage(run_id: number, signal: AbortSignal, limit?: number): Promise<Lineage> {
  const params = { path: { run_id }, query: { limit } };
  return answer(api.GET("/api/v1/runs/{run_id}/lineage", { params, signal }));
}

export function DownstreamCounts({ lineage, focus }: { lineage: Lineage; focus: (on: Trouble) => void }) {
  return (
    <Group gap={6}>
      <GitBranch size={14} aria-hidden />
      <Text mr={4}>
        {lineage.partial && "At least "}
        {counted(lineage.downstream, "downstream run")}
      </Text>
      {lineage.failed > 0 && (
        <Button
          variant="light"
          color="red"
          size="compact-xs"
          leftSection={<CircleX size={12} />}
          onClick={() => focus("failed")}
        >
          {lineage.failed} failed
        </Button>
      )}
      {lineage.blocked > 0 && (
        <Button
          variant="light"
          color="yellow"
          size="compact-xs"
          leftSection={<Ban size={12} />}
          title="Not started: queued, or cancelled while queued"
          onClick={() => focus("blocked")}
        >
          {lineage.blocked} blocked
        </Button>
      )}
    </Group>
  );
}

export function PartialNotice() {
  return (
    <Notice tone="warn" title="Some connections unavailable.">
      There are more runs than can be shown, or runs that you may not view. The counts are partial.
    </Notice>
  );
}

export function UnavailableNotice({ error, retry }: { error: Error; retry: () => void }) {
  const action = (
    <Button variant="default" onClick={() => retry()}>
      Retry
    </Button>
  );
  return (
    <Notice tone="bad" title="Execution lineage unavailable." action={action}>
      The run may still have connections. {error.message}
    </Notice>
  );
}
