import { Code, Group, SegmentedControl, Stack, Text, Title } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { ChartNoAxesColumn } from "lucide-react";
import { useState } from "react";
import { answer, api, type Schemas } from "../api/client";
import { type Column, DataTable } from "../components/DataTable";
import { Notice } from "../components/Notice";
import { EmptyState, Loaded } from "../components/states";
import { TextLink } from "../components/TextLink";
import { paths } from "../lib/paths";
import { formatDuration, useDisplayZone } from "../lib/time";
import { counted, grouped } from "../lib/words";
import { Heatmap, type Measure } from "./Heatmap";
import { Simulation } from "./Simulation";

const MEASURES: { value: Measure; label: string }[] = [
  { value: "starts", label: "Planned starts" },
  { value: "peak", label: "Peak concurrency" },
  { value: "average", label: "Average concurrency" },
];

const COLUMNS: Column<Schemas["LoadShare"]>[] = [
  {
    title: "Trigger",
    cell: (row) => <TextLink to={paths.trigger(row.pipeline, row.trigger_id)}>{row.name}</TextLink>,
  },
  { title: "Pipeline", cell: (row) => row.pipeline },
  { title: "Frequency", cell: (row) => <Code>{row.frequency}</Code> },
  { title: "Starts", align: "right", cell: (row) => grouped(row.starts) },
  {
    title: "A run takes",
    align: "right",
    cell: (row) => (row.usual_seconds === null ? "No history" : formatDuration(row.usual_seconds)),
  },
  { title: "Run time in all", align: "right", cell: (row) => formatDuration(row.busy_seconds) },
];

export function LoadTab() {
  const tz = useDisplayZone();
  const query = useQuery({
    queryKey: ["load", tz],
    queryFn: ({ signal }) => answer(api.GET("/api/v1/load", { params: { query: { tz } }, signal })),
    meta: { minIntervalMs: 30_000 },
  });
  return (
    <Stack gap="md">
      <Loaded query={query}>{(load) => <Week load={load} />}</Loaded>
      <Simulation />
    </Stack>
  );
}

function Week({ load }: { load: Schemas["LoadView"] }) {
  const [measure, setMeasure] = useState<Measure>("starts");
  const starts = load.items.reduce((sum, hour) => sum + hour.starts, 0);
  const peak = Math.ceil(Math.max(...load.items.map((hour) => hour.peak)));
  return (
    <Stack gap="sm">
      {load.incomplete && (
        <Notice tone="warn" title="This forecast is incomplete.">
          {load.incomplete_reasons.join(" ")}
        </Notice>
      )}
      {load.heaviest.length === 0 ? (
        <EmptyState title="No load is planned" icon={ChartNoAxesColumn}>
          No enabled schedule has a start in these seven days.
        </EmptyState>
      ) : (
        <>
          <Group gap={6}>
            <Title order={2}>Seven days from today</Title>
            <Text c="dimmed" mr="auto">
              {load.timezone} · {counted(starts, "start")} · up to {counted(peak, "run")} at once, with{" "}
              {counted(load.capacity, "worker")}
            </Text>
            <SegmentedControl
              size="xs"
              aria-label="Measure"
              data={MEASURES}
              value={measure}
              onChange={(value) => setMeasure(value as Measure)}
            />
          </Group>
          <Heatmap load={load} measure={measure} />
          <Text size="xs" c="dimmed">
            Concurrency comes from the durations of recent completed runs, before any limit holds a run back.
            {load.without_history > 0 &&
              ` For ${counted(load.without_history, "trigger")} with no history, a run counts as ${formatDuration(load.assumed_seconds)}.`}
          </Text>
          <Title order={2} mt="xs">
            Heaviest triggers
          </Title>
          <DataTable
            label="Heaviest triggers"
            columns={COLUMNS}
            rows={load.heaviest}
            rowKey={(row) => row.trigger_id}
            empty={null}
          />
        </>
      )}
    </Stack>
  );
}
