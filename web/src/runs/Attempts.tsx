import { Anchor, Text } from "@mantine/core";
import { DataTable, Pager, usePagesOf } from "../components/DataTable";
import { StatusBadge } from "../components/StatusBadge";
import { EmptyState } from "../components/states";
import { formatDuration } from "../lib/time";
import { formatSize } from "../lib/words";
import { Elapsed } from "./Elapsed";
import type { LogChoice } from "./logs/useFollow";
import { instancesOf, type RunDetail, reasonOf } from "./queries";

/** How each attempt ended, and what it used. */
export function Attempts({ run, showLogs }: { run: RunDetail; showLogs: (choice: LogChoice) => void }) {
  const all = instancesOf(run).flatMap(({ name, attempts }) => attempts.map((each) => ({ ...each, name })));
  const { rows, paged } = usePagesOf(all, "");
  return (
    <>
      <DataTable
        label="Attempts"
        rows={rows}
        rowKey={({ name, number }) => `${number} ${name}`}
        empty={<EmptyState title="No block has started" />}
        columns={[
          {
            title: "Block",
            cell: ({ name, number }) => (
              <Anchor component="button" inherit onClick={() => showLogs({ block: name, attempt: number })}>
                {name}
              </Anchor>
            ),
          },
          { title: "Attempt", align: "right", cell: ({ number }) => number },
          { title: "Status", cell: ({ status }) => <StatusBadge status={status} /> },
          {
            title: "Duration",
            align: "right",
            cell: (each) => <Elapsed from={each.started_at} to={each.finished_at} />,
          },
          {
            title: "CPU time",
            align: "right",
            cell: ({ cpu_seconds }) => (cpu_seconds === null ? "–" : formatDuration(Number(cpu_seconds))),
          },
          {
            title: "Peak memory",
            align: "right",
            cell: ({ peak_memory }) => (peak_memory === null ? "–" : formatSize(peak_memory)),
          },
          {
            title: "Reason",
            width: "35%",
            cell: (attempt) => (
              <Text c="dimmed" lineClamp={2} title={reasonOf(attempt)} style={{ overflowWrap: "anywhere" }}>
                {reasonOf(attempt)}
              </Text>
            ),
          },
        ]}
      />
      <Pager paged={paged} />
    </>
  );
}
