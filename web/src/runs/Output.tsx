import { Group, NativeSelect, Stack, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Lock } from "lucide-react";
import { answer, api, type Schemas } from "../api/client";
import { useDenial } from "../api/viewer";
import { EmptyState, Loaded } from "../components/states";
import { counted, grouped, sentenceCase } from "../lib/words";
import type { LogChoice } from "./logs/useFollow";
import { instancesOf, type RunDetail } from "./queries";
import classes from "./runs.module.css";

type Preview = Schemas["Preview"];

const MOST_CHOICES = 1000;

interface Props {
  run: RunDetail;
  choice: LogChoice;
  choose: (choice: LogChoice) => void;
}

/** What the chosen block returned, or else the last one that completed. */
export function Output({ run, choice, choose }: Props) {
  const denial = useDenial()("CAN_MANAGE_RUN", run.pipeline);
  if (denial)
    return (
      <EmptyState title="Outputs are data, which viewers are not shown" icon={Lock}>
        {denial}.
      </EmptyState>
    );
  const all = instancesOf(run);
  const completed = all.filter(({ status }) => status === "completed");
  const items = run.blocks.find(({ name }) => name === choice.block)?.items;
  const shown = choice.block
    ? (all.find(({ name }) => name === choice.block) ?? items?.find(({ status }) => status === "completed"))
    : completed.at(-1);
  const attempt = shown?.attempts.findLast(({ number }) => number === (choice.attempt ?? number));
  const name = shown?.name ?? choice.block;
  const names = new Set([...completed.slice(0, MOST_CHOICES).map((each) => each.name), name ?? []].flat());
  if (!name) return <EmptyState title="No block has completed" />;
  return (
    <Stack gap="xs">
      <Group gap="xs">
        <NativeSelect
          size="xs"
          maw={260}
          aria-label="Block"
          data={[...names]}
          value={name}
          onChange={(event) => choose({ block: event.target.value })}
        />
        {attempt && attempt.number > 1 && (
          <Text size="xs" c="dimmed">
            Attempt {attempt.number}
          </Text>
        )}
      </Group>
      {attempt?.status === "completed" ? (
        <Fetched runId={run.id} block={name} attempt={attempt.number} />
      ) : (
        <EmptyState title="It has not completed, so it has no output" />
      )}
    </Stack>
  );
}

function Fetched({ runId, block, attempt }: { runId: number; block: string; attempt: number }) {
  const params = { path: { run_id: runId, block }, query: { attempt } };
  const query = useQuery({
    queryKey: ["run", runId, "output", block, attempt],
    queryFn: ({ signal }) =>
      answer(api.GET("/api/v1/runs/{run_id}/blocks/{block}/output", { params, signal })),
    meta: { live: false },
  });
  return (
    <Loaded query={query}>
      {({ preview, reason }) => {
        if (!preview) return <EmptyState title="No preview">{sentenceCase(reason ?? "")}.</EmptyState>;
        return preview.columns ? <Frame {...preview} /> : <Value {...preview} />;
      }}
    </Loaded>
  );
}

function Value({ type, length, text, is_cut }: Preview) {
  return (
    <>
      <Text size="xs" c="dimmed">
        {type}
        {length != null && ` of length ${grouped(length)}`}
        {is_cut && " · its start is shown"}
      </Text>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it is scrolled with the keyboard. */}
      <pre className={classes.value} tabIndex={0}>
        {text ?? "It cannot be shown."}
      </pre>
    </>
  );
}

function Frame({ type, length, column_count, columns, rows, is_cut }: Preview) {
  const own = columns?.filter((column) => !column.is_index).length ?? 0;
  return (
    <>
      <Text size="xs" c="dimmed">
        {type} · {counted(length ?? 0, "row")} · {counted(column_count ?? 0, "column")}
        {is_cut && ` · shown: the first ${counted(rows?.length ?? 0, "row")} of ${counted(own, "column")}`}
      </Text>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it is scrolled with the keyboard. */}
      <div className={classes.rows} tabIndex={0}>
        <table aria-label="First rows">
          <thead>
            <tr>
              {columns?.map(({ name, type, is_index }, position) => (
                <th key={position} scope="col">
                  {name}
                  {is_index && " (index)"}
                  <small>{type}</small>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows?.map((row, number) => (
              <tr key={number}>
                {row.map((cell, position) => (
                  <td key={position}>{cell ?? <i>null</i>}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </>
  );
}
