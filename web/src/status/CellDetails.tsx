import { CloseButton, Group, Stack, Text, Title } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { answer, api, type Schemas } from "../api/client";
import { StatusBadge } from "../components/StatusBadge";
import { Loaded } from "../components/states";
import { TextLink } from "../components/TextLink";
import { DismissSlot } from "../inputs/dismissing";
import { paths } from "../lib/paths";
import { counted, sentenceCase } from "../lib/words";
import { type Column, type Grid, labelOf, type Place, type Row } from "./cells";

const MOST_SHOWN = 50;

export function CellDetails({ grid, place, close }: { grid: Grid; place: Place; close: () => void }) {
  const [{ pipeline, trigger, trigger_id }, column] = [
    grid.rows[place[0]] as Row,
    grid.columns[place[1]] as Column,
  ];
  const wanted = {
    from: column.start,
    to: column.end,
    pipeline: [pipeline],
    trigger_id: trigger_id ?? 0,
    limit: MOST_SHOWN,
  };
  const query = useQuery({
    queryKey: ["slots", wanted],
    queryFn: ({ signal }) => answer(api.GET("/api/v1/status/slots", { params: { query: wanted }, signal })),
    meta: { minIntervalMs: 2000 },
  });
  return (
    <>
      <Group justify="space-between" wrap="nowrap" align="start" mb="xs">
        <div>
          <Title order={2}>
            <TextLink to={trigger_id ? paths.trigger(pipeline, trigger_id) : paths.pipeline(pipeline)}>
              {pipeline}
              {trigger && `/${trigger}`}
            </TextLink>
          </Title>
          <Text size="xs" c="dimmed">
            {labelOf(column, grid)}, {grid.timezone}
          </Text>
        </div>
        <CloseButton aria-label="Close" onClick={close} />
      </Group>
      <Loaded query={query}>
        {({ items, total }) => (
          <Stack gap="sm" aria-live="polite">
            {items.map((slot) => (
              <SlotFacts key={`${slot.date} ${slot.run_id}`} slot={slot} />
            ))}
            {total === 0 && <Text c="dimmed">It has had no slot in this {grid.by}.</Text>}
            {total > items.length && (
              <Text c="dimmed">
                These are the {items.length} gravest of {counted(total, "slot")}.
              </Text>
            )}
          </Stack>
        )}
      </Loaded>
    </>
  );
}

function SlotFacts({ slot }: { slot: Schemas["SlotView"] }) {
  return (
    <Stack gap={2}>
      <Group gap="xs">
        <StatusBadge status={slot.state} />
        <time dateTime={slot.date}>
          {slot.date.slice(0, 16).replace("T", " ")} {slot.timezone}
        </time>
        {slot.state === "missing" && slot.trigger_id && (
          <DismissSlot slot={slot} triggerId={slot.trigger_id} />
        )}
      </Group>
      {slot.reason && <Text c="dimmed">{slot.reason.charAt(0).toUpperCase() + slot.reason.slice(1)}</Text>}
      {slot.runs.map(({ id, status, origin }) => (
        <Group key={id} gap="xs">
          <TextLink to={paths.run(id)}>Run {id}</TextLink>
          <Text size="xs" c="dimmed">
            {sentenceCase(origin)}, {status}
          </Text>
        </Group>
      ))}
    </Stack>
  );
}
