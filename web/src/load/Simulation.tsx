import { Button, Checkbox, Group, TextInput } from "@mantine/core";
import { useSetState } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { answer, api, type Schemas } from "../api/client";
import { dayAfter } from "../calendar/day";
import { type Column, DataTable, Pager, usePagesOf } from "../components/DataTable";
import { Facts } from "../components/Facts";
import { Notice } from "../components/Notice";
import { StatusBadge } from "../components/StatusBadge";
import { EmptyState } from "../components/states";
import { Time } from "../components/Time";
import { Panel, TIME_INPUT } from "../forms/layout";
import { Refusal, refusedFields } from "../forms/refusal";
import { formatDuration, formatTime, useDisplayZone } from "../lib/time";
import { counted, grouped } from "../lib/words";

type Item = Schemas["SimulatedItem"] & { place: number };

const COLUMNS: Column<Item>[] = [
  { title: "When", width: 190, cell: ({ at }) => <Time value={at} /> },
  {
    title: "Outcome",
    cell: ({ outcome, sla_at_risk }) => (
      <Group gap={4} wrap="nowrap">
        <StatusBadge status={outcome} label={outcome === "fired" ? "Starts" : undefined} />
        {sla_at_risk && <StatusBadge status="missed" label="SLA at risk" />}
      </Group>
    ),
  },
  { title: "Trigger", cell: ({ pipeline, trigger }) => (trigger ? `${pipeline}/${trigger}` : pipeline) },
  { title: "Takes", align: "right", cell: ({ seconds }) => (seconds ? formatDuration(seconds) : "–") },
  { title: "Running", align: "right", cell: ({ running }) => running ?? "–" },
  { title: "Holds pools", cell: ({ pools }) => pools?.join(", ") || "–" },
  {
    title: "Reason",
    width: "36%",
    cell: ({ reason, queued_seconds, queued_behind }) =>
      queued_seconds ? `Queued for ${formatDuration(queued_seconds)}: ${queued_behind}` : reason,
  },
];

export function Simulation({ day }: { day: string }) {
  const timezone = useDisplayZone();
  const [asked, change] = useSetState({
    start_datetime: `${day}T00:00`,
    end_datetime: `${dayAfter(day, 1)}T00:00`,
    only_trouble: false,
  });
  const simulation = useMutation({
    mutationFn: () => answer(api.POST("/api/v1/simulations", { body: { ...asked, timezone } })),
  });
  function set(changes: Partial<typeof asked>) {
    change(changes);
    simulation.reset(); // The result would no longer be of what the fields say.
  }
  const faults = refusedFields(simulation.error);
  const time = (key: "start_datetime" | "end_datetime", label: string) => (
    <TextInput
      size="xs"
      {...TIME_INPUT}
      label={label}
      value={asked[key]}
      error={faults[key]}
      onChange={(event) => set({ [key]: event.target.value })}
    />
  );
  return (
    <Panel
      title="Simulate"
      description={`The scheduler's own rules and limits, with recorded durations. Nothing runs. Times are in ${timezone}.`}
    >
      <Group align="start" gap="sm">
        {time("start_datetime", "From")}
        {time("end_datetime", "Until")}
        <Group mt={21} gap="sm">
          <Checkbox
            size="xs"
            label="Only skips, waits and SLAs at risk"
            checked={asked.only_trouble}
            onChange={(event) => set({ only_trouble: event.target.checked })}
          />
          <Button loading={simulation.isPending} onClick={() => simulation.mutate()}>
            Simulate
          </Button>
        </Group>
      </Group>
      <Refusal error={simulation.error} shownAt={["start_datetime", "end_datetime"]} />
      {simulation.data && <Result result={simulation.data} />}
    </Panel>
  );
}

function Result({ result: { items, totals, truncated } }: { result: Schemas["SimulationView"] }) {
  const zone = useDisplayZone();
  const { rows, paged } = usePagesOf(
    items.map((item, place) => ({ ...item, place })),
    "",
  );
  const { starts = 0, skips = 0, queued = 0, longest_queue_seconds: longest, peak_at } = totals;
  return (
    <>
      <Facts
        inRow
        facts={{
          Starts: grouped(starts),
          Skipped: grouped(skips),
          Queued: grouped(queued) + (longest ? `, the longest for ${formatDuration(longest)}` : ""),
          "Peak concurrency": `${totals.peak_concurrency ?? 0}${peak_at ? `, at ${formatTime(peak_at, zone)}` : ""}`,
          "SLAs at risk": grouped(totals.slas_at_risk ?? 0),
        }}
      />
      {truncated && (
        <Notice tone="quiet">
          The first {counted(items.length, "item")} are listed. The totals cover the whole span.
        </Notice>
      )}
      <DataTable
        label="Simulated items"
        columns={COLUMNS}
        rows={rows}
        rowKey={({ place }) => place}
        empty={<EmptyState title="Nothing to list in this span" />}
      />
      <Pager paged={paged} />
    </>
  );
}
