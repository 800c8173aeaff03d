import { Stack, Text } from "@mantine/core";
import type { UseQueryResult } from "@tanstack/react-query";
import { hasCode, type Schemas } from "../api/client";
import { LoadingState } from "../components/states";
import { Panel } from "../forms/layout";
import { counted, grouped } from "../lib/words";
import { Plan } from "./Plan";
import { SlotTime } from "./SlotTime";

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
          <Text c="dimmed">Choose a pipeline, its slots and a range to see what would run.</Text>
        ) : error ? (
          <Text c="dimmed">
            {hasCode(error, 400) ? "Mend the fields to see what would run." : error.message}
          </Text>
        ) : data?.plan ? (
          <Plan plan={data.plan} />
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
  preview: { total, to_run, in_progress, unknown = 0, first_slots, last_slot, timezone },
}: {
  preview: Schemas["BackfillPreview"];
}) {
  const done = total - to_run - in_progress - unknown;
  return (
    <Stack gap={6}>
      <Text fw={500}>
        {counted(to_run, "run")}
        {done > 0 && `; ${counted(done, "slot")} already done`}
        {in_progress > 0 && `; ${counted(in_progress, "slot")} in progress, and run only if that fails`}
        {unknown > 0 && `; ${counted(unknown, "slot")} passed over, since their history is pruned`}
      </Text>
      <Text size="xs" c="dimmed">
        In {timezone}
      </Text>
      <Stack component="ol" aria-label="Slots" gap={4} m={0} p={0} style={{ listStyle: "none" }}>
        {first_slots.slice(0, SLOTS_SHOWN).map((slot) => (
          <li key={slot}>
            <SlotTime slot={slot} zone={timezone} />
          </li>
        ))}
      </Stack>
      {to_run > SLOTS_SHOWN && last_slot && (
        <Text c="dimmed">
          and {grouped(to_run - SLOTS_SHOWN)} more, as far as <SlotTime slot={last_slot} zone={timezone} />
        </Text>
      )}
    </Stack>
  );
}
