import { Stack, Text } from "@mantine/core";
import type { UseQueryResult } from "@tanstack/react-query";
import { hasCode, type Schemas } from "../api/client";
import { LoadingState } from "../components/states";
import { Time } from "../components/Time";
import { Panel } from "../forms/layout";
import { counted, grouped } from "../lib/words";

const SLOTS_SHOWN = 10;

export function BackfillPreview({
  query,
  isComplete,
}: {
  query: UseQueryResult<Schemas["BackfillPreview"]>;
  isComplete: boolean;
}) {
  const { data, error } = query;
  return (
    <Panel title="Preview">
      <div aria-live="polite">
        {!isComplete ? (
          <Text c="dimmed">Choose a pipeline and a range to see what would run.</Text>
        ) : error ? (
          <Text c="dimmed">
            {hasCode(error, 400) ? "Mend the fields to see what would run." : error.message}
          </Text>
        ) : data ? (
          <Slots preview={data} />
        ) : (
          <LoadingState />
        )}
      </div>
    </Panel>
  );
}

function Slots({
  preview: { total, to_run, unknown = 0, first_slots, last_slot },
}: {
  preview: Schemas["BackfillPreview"];
}) {
  return (
    <Stack gap={6}>
      <Text fw={500}>
        {counted(to_run, "run")}
        {total > to_run + unknown && `; ${counted(total - to_run - unknown, "slot")} already done`}
        {unknown > 0 && `; ${counted(unknown, "slot")} passed over, since their history is pruned`}
      </Text>
      <Stack component="ol" aria-label="Slots" gap={4} m={0} p={0} style={{ listStyle: "none" }}>
        {first_slots.slice(0, SLOTS_SHOWN).map((slot) => (
          <li key={slot}>
            <Time value={slot} />
          </li>
        ))}
      </Stack>
      {to_run > SLOTS_SHOWN && (
        <Text c="dimmed">
          and {grouped(to_run - SLOTS_SHOWN)} more, up to <Time value={last_slot} />
        </Text>
      )}
    </Stack>
  );
}
