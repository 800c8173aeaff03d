import { Group, NativeSelect, Stack, Text } from "@mantine/core";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { answer, api } from "../api/client";
import { Loaded } from "../components/states";
import { Plot } from "./Plot";

const LIMITS = [30, 100, 300];
const LEAST_REFETCH_MS = 5000;

interface Props {
  pipeline: string;
  blocks: string[];
  /** Undefined for whole runs. */
  block: string | undefined;
  choose: (block: string | undefined) => void;
  /** A run to point out. */
  runId?: number;
}

/** How long a pipeline's last runs took, or one block in them. */
export function Durations({ pipeline, blocks, block, choose, runId }: Props) {
  const [limit, setLimit] = useState(100);
  const params = { path: { name: pipeline }, query: { block, limit } };
  const query = useQuery({
    queryKey: ["durations", params],
    queryFn: ({ signal }) => answer(api.GET("/api/v1/pipelines/{name}/durations", { params, signal })),
    placeholderData: keepPreviousData,
    meta: { minIntervalMs: LEAST_REFETCH_MS },
  });
  return (
    <Stack gap="xs">
      <Group gap="xs">
        <NativeSelect
          size="xs"
          maw={260}
          aria-label="Durations of"
          data={[{ value: "", label: "Whole runs" }, ...blocks]}
          value={block ?? ""}
          onChange={(event) => choose(event.target.value || undefined)}
        />
        <NativeSelect
          size="xs"
          aria-label="Runs to plot"
          data={LIMITS.map((each) => ({ value: String(each), label: `Last ${each} runs` }))}
          value={limit}
          onChange={(event) => setLimit(Number(event.target.value))}
        />
      </Group>
      <Loaded query={query}>
        {({ items }) =>
          items.length ? (
            <Plot points={items} block={block} runId={runId} />
          ) : (
            <Text c="dimmed">Nothing has ended yet.</Text>
          )
        }
      </Loaded>
    </Stack>
  );
}
