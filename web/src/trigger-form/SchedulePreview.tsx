import { Button, Group, Loader, Stack, Text } from "@mantine/core";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { answer, api, hasCode, type Schemas } from "../api/client";
import { Notice } from "../components/Notice";
import { Panel } from "../forms/layout";
import { refusedFields } from "../forms/refusal";
import { useSettled } from "../forms/useSettled";
import { formatRelative } from "../lib/time";
import { counted } from "../lib/words";
import { type Draft, isRecurring } from "./draft";
import { scheduleOf } from "./entry";
import { faultsFromServer, faultsOf } from "./faults";
import type { Trigger } from "./saving";
import type { Form } from "./useForm";

type Preview = ReturnType<typeof usePreview>;
type Guidance = NonNullable<Schemas["SchedulePreview"]["guidance"]>;

/** The server's reading of the schedule. */
export function usePreview(draft: Draft, stored: Trigger | undefined, enables: boolean) {
  const { cron, interval, start } = faultsOf(draft);
  const settings = { landing_time_enabled: draft.landing && isRecurring(draft) };
  const isComplete = draft.kind === "schedule" && !(cron || interval || start);
  const [body, isSettled] = useSettled(
    isComplete
      ? { ...scheduleOf(draft), trigger_id: stored?.id, settings, ...(enables && { status: "active" }) }
      : null,
  );
  const query = useQuery({
    queryKey: ["schedule preview", body],
    queryFn: ({ signal }) => answer(api.POST("/api/v1/schedules/preview", { body: body as never, signal })),
    enabled: body !== null,
    placeholderData: keepPreviousData,
    refetchInterval: 30_000,
    meta: { live: false },
  });
  return { query, isComplete, faults: isSettled ? faultsFromServer(refusedFields(query.error)) : {} };
}

export function SchedulePreview({ form, preview }: { form: Form; preview: Preview }) {
  const { data, error } = preview.query;
  const guidance = preview.isComplete && !error && data?.guidance;
  return (
    <>
      <Panel title="When it will run">
        <div aria-live="polite">
          <Reading
            preview={preview}
            meaning={meaningOfTimes(form.draft)}
            isRecurring={isRecurring(form.draft)}
          />
        </div>
      </Panel>
      {guidance && <LoadGuidance guidance={guidance} choose={(at) => form.set({ start: at.slice(0, 16) })} />}
    </>
  );
}

function meaningOfTimes(draft: Draft): string {
  if (!isRecurring(draft)) return "Starts at";
  if (draft.gate) return draft.gate === "when" ? "Waits for its conditions from" : "Checks its conditions at";
  if (draft.landing) return "Finishes by";
  return draft.spread.trim() ? "Starts soon after" : "Starts at";
}

function Reading({
  preview,
  meaning,
  isRecurring,
}: {
  preview: Preview;
  meaning: string;
  isRecurring: boolean;
}) {
  const { data, error, dataUpdatedAt } = preview.query;
  if (!preview.isComplete) return <Text c="dimmed">Complete the schedule to see its times.</Text>;
  if (hasCode(error, 400)) return <Text c="dimmed">Mend the schedule to see its times.</Text>;
  if (error) return <Text c="dimmed">The times could not be loaded. {error.message}</Text>;
  if (!data) return <Loader size="xs" color="gray" role="status" aria-label="Loading" />;
  return (
    <Stack gap={6}>
      <Text fw={500}>{data.summary}</Text>
      {data.obstacle && <Notice tone="warn">{data.obstacle}</Notice>}
      {data.next_times.length > 0 ? (
        <>
          <Text size="xs" c="dimmed">
            {data.obstacle ? `Once it can run, it ${meaning.toLowerCase()}` : meaning} these times, in{" "}
            {data.timezone}
          </Text>
          <Stack component="ol" aria-label="Next times" gap={4} m={0} p={0}>
            {data.next_times.map((at) => (
              <Group component="li" key={at} justify="space-between" wrap="nowrap">
                <time dateTime={at}>{onItsClock(at)}</time>
                <Text span size="xs" c="dimmed">
                  {formatRelative(at, dataUpdatedAt || Date.now())}
                </Text>
              </Group>
            ))}
          </Stack>
        </>
      ) : (
        isRecurring && <Notice tone="warn">This schedule has no future time, so it will never run.</Notice>
      )}
    </Stack>
  );
}

const LEVELS = {
  quiet: ["good", "A quiet time."],
  moderate: ["quiet", "Some overlap."],
  busy: ["warn", "A busy time."],
} as const;

function LoadGuidance({ guidance, choose }: { guidance: Guidance; choose: (at: string) => void }) {
  const [tone, title] = LEVELS[guidance.level];
  const { starts, peak } = guidance.chosen;
  return (
    <Panel title="Load at that time" description="This is only guidance: you may keep your time.">
      <Notice tone={tone} title={title}>
        {counted(starts, "other start")} in those {guidance.window_minutes} minutes, and about{" "}
        {counted(Math.ceil(peak), "run")} at once on {counted(guidance.capacity, "worker")}.
      </Notice>
      {guidance.suggestions.length > 0 && (
        <Stack gap={6} role="group" aria-label="Quieter times">
          <Text size="xs" c="dimmed">
            Quieter times
          </Text>
          {guidance.suggestions.map((each) => (
            <Button
              key={each.at}
              variant="default"
              justify="space-between"
              rightSection={counted(each.starts, "start")}
              onClick={() => choose(each.at)}
            >
              {onItsClock(each.at)}
            </Button>
          ))}
        </Stack>
      )}
    </Panel>
  );
}

/** The server writes these times with the trigger's own offset. */
function onItsClock(at: string): string {
  const [date, time] = [at.slice(0, 10), at.slice(11, 19).replace(/:00$/, "")];
  return `${new Date(date).toLocaleDateString("en-US", { weekday: "short", timeZone: "UTC" })} ${date} ${time}`;
}
