import { Button, Code, Group, Stack, Text, Title } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { ArrowLeft, ArrowUpRight } from "lucide-react";
import { Link } from "react-router";
import { answer, api } from "../api/client";
import { Facts } from "../components/Facts";
import { Notice } from "../components/Notice";
import { TagChip } from "../components/TagChip";
import { TextLink } from "../components/TextLink";
import { paths } from "../lib/paths";
import { formatDuration, formatTime } from "../lib/time";
import {
  DownstreamCounts,
  fetchLineage,
  PartialNotice,
  type Trouble,
  UnavailableNotice,
} from "../lineage/summary";
import classes from "./calendar.module.css";
import type { Start, Trigger } from "./day";
import { STATUSES, StartBadge } from "./statuses";

interface Props {
  start: Start;
  trigger: Trigger;
  zone: string;
  back: (() => void) | undefined;
  openLineage: (focus?: Trouble) => void;
}

export function StartDetails({ start, trigger, zone, back, openLineage }: Props) {
  const { run_id } = start;
  const query = useQuery({
    queryKey: ["calendar run", run_id, start.status],
    queryFn: () => answer(api.GET("/api/v1/runs/{run_id}", { params: { path: { run_id: run_id ?? 0 } } })),
    enabled: run_id !== undefined,
  });
  const { started_at, finished_at, reason } = query.data ?? {};
  const { note } = STATUSES[start.status];
  return (
    <Stack gap="md" p={14} className={classes.scroller}>
      {back && (
        <Button
          autoFocus
          variant="subtle"
          size="compact-xs"
          color="gray"
          className={classes.back}
          leftSection={<ArrowLeft size={14} />}
          onClick={back}
        >
          Back
        </Button>
      )}
      <div>
        <Title order={2} fz="lg">
          <TextLink to={paths.pipeline(trigger.pipeline)} target="_blank">
            {trigger.pipeline}
          </TextLink>
        </Title>
        {trigger.status === "deleted" ? (
          trigger.name
        ) : (
          <TextLink to={paths.trigger(trigger.pipeline, trigger.id)} target="_blank">
            {trigger.name}
          </TextLink>
        )}
        {trigger.status && <Text span c="dimmed">{` · now ${trigger.status}`}</Text>}
      </div>
      <Group gap={6}>
        <StartBadge status={start.status} />
        <Text c="dimmed">{formatTime(start.scheduled_at, zone)}</Text>
      </Group>
      {trigger.tags.length > 0 && (
        <Group gap={4}>
          {trigger.tags.map((tag) => (
            <TagChip key={tag} tag={tag} />
          ))}
        </Group>
      )}
      {note && <Text>{note}</Text>}
      {start.reason && <Text className={classes.reason}>{start.reason}</Text>}
      {reason && reason !== start.reason && <Text className={classes.reason}>{reason}</Text>}
      {query.error && (
        <Notice tone="bad" title="The run could not be loaded.">
          {query.error.message}
        </Notice>
      )}
      {run_id !== undefined && (
        <>
          <Button
            component={Link}
            to={paths.run(run_id)}
            target="_blank"
            variant="default"
            rightSection={<ArrowUpRight size={14} />}
          >
            Run {run_id}
          </Button>
          <Downstream runId={run_id} open={openLineage} />
        </>
      )}
      <details className={classes.section}>
        <summary>Timing details</summary>
        <Facts
          facts={{
            Schedule: trigger.frequency && <Code>{trigger.frequency}</Code>,
            "Schedule zone": trigger.timezone,
            "Display zone": zone,
            "Trigger ID": trigger.id,
            "Slot in UTC": formatTime(start.scheduled_at, "UTC"),
            Started: started_at && formatTime(started_at, zone),
            Ended: finished_at && formatTime(finished_at, zone),
            Took:
              started_at &&
              finished_at &&
              formatDuration((Date.parse(finished_at) - Date.parse(started_at)) / 1000),
          }}
        />
      </details>
    </Stack>
  );
}

function Downstream({ runId, open }: { runId: number; open: (focus?: Trouble) => void }) {
  const query = useQuery({
    queryKey: ["calendar lineage", runId],
    queryFn: ({ signal }) => fetchLineage(runId, signal),
  });
  return (
    <Stack gap={8} className={classes.section}>
      <Group justify="space-between">
        <Title order={3}>Downstream</Title>
        <Button
          variant="subtle"
          size="compact-xs"
          rightSection={<ArrowUpRight size={14} />}
          onClick={() => open()}
        >
          Lineage
        </Button>
      </Group>
      {query.error ? (
        <UnavailableNotice error={query.error} retry={query.refetch} />
      ) : query.data ? (
        <>
          <DownstreamCounts lineage={query.data} focus={open} />
          {query.data.partial && <PartialNotice />}
        </>
      ) : (
        <Text c="dimmed">Loading…</Text>
      )}
    </Stack>
  );
}
