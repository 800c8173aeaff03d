import { Code, Group, SegmentedControl, Stack, Text, Title } from "@mantine/core";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ChartNoAxesColumn } from "lucide-react";
import { useState } from "react";
import { useSearchParams } from "react-router";
import { answer, api, type Schemas } from "../api/client";
import { DateChooser } from "../calendar/DateChooser";
import { dateInWords, dateOf, dayAfter } from "../calendar/day";
import { withChoices } from "../calendar/useCalendar";
import { wantedDay } from "../calendar/wanted";
import { type Column, DataTable } from "../components/DataTable";
import { Notice } from "../components/Notice";
import { EmptyState, Loaded } from "../components/states";
import { TextLink } from "../components/TextLink";
import { ZoneInput } from "../forms/ZoneInput";
import { paths } from "../lib/paths";
import { clockIn, DisplayZone, formatDuration, useDisplayZone } from "../lib/time";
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
  const [params, setParams] = useSearchParams();
  const preferredZone = useDisplayZone();
  const { tz, date } = wantedDay(params, preferredZone);
  const tomorrow = dayAfter(clockIn(tz, Date.now()).date, 1);
  const day = date && dateOf(date) && date > tomorrow ? date : tomorrow;
  const query = useQuery({
    queryKey: ["load", tz, date],
    queryFn: ({ signal }) => answer(api.GET("/api/v1/load", { params: { query: { tz, date } }, signal })),
    placeholderData: keepPreviousData,
    meta: { minIntervalMs: 30_000 },
  });
  return (
    <Stack gap="md">
      <Group gap="xs" align="start" justify="space-between">
        <DateChooser
          date={date ?? query.data?.today}
          choose={(chosen) => setParams(withChoices({ date: chosen }), { replace: true })}
        />
        <ZoneInput
          size="xs"
          label={undefined}
          aria-label="Display time zone"
          value={tz}
          onChange={(chosen) => setParams(withChoices({ tz: chosen }), { replace: true })}
        />
      </Group>
      <Loaded query={query}>{(load) => <Week load={load} />}</Loaded>
      <DisplayZone value={tz}>
        <Simulation key={`${day} ${tz}`} day={day} />
      </DisplayZone>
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
            <Title order={2}>
              Seven days from {load.date === load.today ? "today" : dateInWords(load.date, "long")}
            </Title>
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
