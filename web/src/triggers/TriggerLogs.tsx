import { Group, NativeSelect, Stack } from "@mantine/core";
import { ScrollText } from "lucide-react";
import { useState } from "react";
import { answer, api, type Schemas } from "../api/client";
import { usePaged } from "../api/queries";
import { Pager } from "../components/DataTable";
import { StatusBadge } from "../components/StatusBadge";
import { EmptyState, Loaded } from "../components/states";
import { TextLink } from "../components/TextLink";
import { paths } from "../lib/paths";
import { formatTime, useDisplayZone } from "../lib/time";
import { RunLogs } from "../runs/logs/RunLogs";
import type { Trigger } from "./trigger";

type Run = Schemas["RunView"];

export function TriggerLogs({ trigger }: { trigger: Trigger }) {
  const paged = usePaged(["runs with logs", trigger.id], (paging, signal) =>
    answer(api.GET("/api/v1/runs", { params: { query: { trigger_id: trigger.id, ...paging } }, signal })),
  );
  return (
    <>
      <Loaded query={paged.query}>
        {({ items }) =>
          items[0] ? (
            <LogsOfOne
              key={`${paged.pageNumber} ${paged.query.isPlaceholderData}`}
              runs={items}
              newest={items[0]}
            />
          ) : (
            <EmptyState title="No logs yet" icon={ScrollText}>
              This trigger has started no run.
            </EmptyState>
          )
        }
      </Loaded>
      <Pager paged={paged} />
    </>
  );
}

/** The choice stays put as new runs come, so a log is not swapped while it is read. */
function LogsOfOne({ runs, newest }: { runs: Run[]; newest: Run }) {
  const zone = useDisplayZone();
  const [chosen, choose] = useState(newest);
  const listed = runs.find(({ id }) => id === chosen.id);
  const offered = listed ? runs : [...runs, chosen];
  return (
    <Stack gap="xs">
      <Group gap="xs">
        <NativeSelect
          size="xs"
          aria-label="Run"
          value={chosen.id}
          onChange={({ target }) => choose(offered[target.selectedIndex] ?? chosen)}
          data={offered.map((run) => ({
            value: String(run.id),
            label: `Run ${run.id} · ${formatTime(run.created_at, zone)} · ${run.status}`,
          }))}
        />
        <StatusBadge status={(listed ?? chosen).status} />
        <TextLink to={paths.run(chosen.id)}>View run</TextLink>
      </Group>
      <RunLogs key={chosen.id} runId={chosen.id} />
    </Stack>
  );
}
