import { Center, Group, NativeSelect, Stack, Text, TextInput } from "@mantine/core";
import { useViewportSize } from "@mantine/hooks";
import { Search } from "lucide-react";
import { useDeferredValue, useState } from "react";
import { Notice } from "../../components/Notice";
import { ErrorState, Loaded, LoadingState } from "../../components/states";
import { counted } from "../../lib/words";
import { firstFailure, instancesOf, type RunDetail, useRun } from "../queries";
import classes from "../runs.module.css";
import { type Line, shownText } from "./buffer";
import { DownloadLogs } from "./DownloadLogs";
import { LogLines } from "./LogLines";
import { type LogChoice, useFollow } from "./useFollow";

// The newest line is at the bottom, so the box ends within the window, below the run's graph.
const ROOM_ABOVE = 530;
const MIN_HEIGHT = 240;
const MOST_FAILED_ITEMS = 20; // In the list of blocks. The Items tab has all.

/** A run's logs, live, for a page that has only its id. */
export function RunLogs({ runId }: { runId: number }) {
  const [chosen, choose] = useState({ runId, choice: {} as LogChoice });
  return (
    <Loaded query={useRun(runId)}>
      {(run) => (
        <Logs
          run={run}
          choice={chosen.runId === runId ? chosen.choice : {}}
          choose={(choice) => choose({ runId, choice })}
        />
      )}
    </Loaded>
  );
}

interface Props {
  run: RunDetail;
  choice: LogChoice;
  choose: (choice: LogChoice) => void;
}

export function Logs({ run, choice, choose }: Props) {
  const [search, setSearch] = useState("");
  const wanted = useDeferredValue(search).toLowerCase();
  const attempts = instancesOf(run).find((block) => block.name === choice.block)?.attempts ?? [];
  const listed = run.blocks.flatMap((block) => [
    block,
    ...(block.items ?? []).filter(({ status }) => status === "failed").slice(0, MOST_FAILED_ITEMS),
  ]);
  const names = new Set([...listed.map((block) => block.name), choice.block ?? []].flat());
  return (
    <Stack gap="xs">
      <Group gap="xs">
        <NativeSelect
          size="xs"
          maw={260}
          aria-label="Block"
          data={[{ value: "", label: "All blocks" }, ...names]}
          value={choice.block ?? ""}
          onChange={(event) => choose({ block: event.target.value || undefined })}
        />
        <NativeSelect
          size="xs"
          aria-label="Attempt"
          disabled={attempts.length === 0}
          data={[
            { value: "", label: "All attempts" },
            ...attempts.map(({ number, status }) => ({
              value: String(number),
              label: `Attempt ${number}: ${status}`,
            })),
          ]}
          value={choice.attempt ?? ""}
          onChange={(event) =>
            choose({ block: choice.block, attempt: Number(event.target.value) || undefined })
          }
        />
        <TextInput
          size="xs"
          w={240}
          aria-label="Filter lines"
          placeholder="Filter lines"
          leftSection={<Search size={13} />}
          value={search}
          onChange={(event) => setSearch(event.target.value)}
        />
        <DownloadLogs runId={run.id} choice={choice} />
      </Group>
      <Stream
        key={JSON.stringify([run.id, choice.block, choice.attempt, choice.line])}
        run={run}
        choice={choice}
        wanted={wanted}
      />
    </Stack>
  );
}

function Stream({ run, choice, wanted }: { run: RunDetail; choice: LogChoice; wanted: string }) {
  const { buffer, state, error, hindrance } = useFollow(run.id, run.retries, choice);
  const height = Math.max(MIN_HEIGHT, useViewportSize().height - ROOM_ABOVE);
  if (error) return <ErrorState error={error} />;
  const lines = wanted
    ? buffer.lines.filter((line) => shownText(line).toLowerCase().includes(wanted))
    : buffer.lines;
  const repeated = new Set(
    instancesOf(run)
      .filter((block) => block.attempts.length > 1)
      .map((block) => block.name),
  );
  const sourceOf = (line: Pick<Line, "block" | "attempt">) =>
    repeated.has(line.block) ? `${line.block} #${line.attempt}` : line.block;
  const sourceWidth = instancesOf(run)
    .filter((block) => block.name.startsWith(choice.block ?? ""))
    .reduce(
      (widest, block) =>
        Math.max(widest, sourceOf({ block: block.name, attempt: block.attempts.length }).length),
      0,
    );
  // What follows a failure is the other blocks being cancelled, which is not what a reader came for.
  const failure = run.status === "failed" ? firstFailure(run) : undefined;
  const anchor = choice.line
    ? lines.find((line) => line.number === choice.line)
    : failure && lines.findLast((line) => line.block === failure.name && line.ending === "failed");
  const nothing = wanted
    ? "No line matches."
    : state === "ended"
      ? "Nothing was logged."
      : "Nothing has been logged yet.";
  return (
    <>
      {state === "cut" && (
        <Notice tone="warn">{hindrance ?? "The connection was lost."} Trying again…</Notice>
      )}
      {lines.length ? (
        <LogLines
          lines={lines}
          height={height}
          sourceWidth={sourceWidth}
          sourceOf={sourceOf}
          anchor={anchor}
        />
      ) : (
        <Center className={classes.log} h={height} c="dimmed">
          {state === "loading" ? <LoadingState /> : nothing}
        </Center>
      )}
      <Text size="xs" c="dimmed">
        {counted(lines.length, "line")}
        {state === "live" && " · live"}
        {buffer.dropped > 0 && ` · ${counted(buffer.dropped, "earlier line")} left out; the download has all`}
      </Text>
    </>
  );
}
