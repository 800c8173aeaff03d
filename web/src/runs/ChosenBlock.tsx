import { CloseButton, Group, Text } from "@mantine/core";
import { StatusBadge } from "../components/StatusBadge";
import { tally } from "./items";
import { MarkBlock } from "./MarkBlock";
import { instancesOf, type RunDetail, reasonOf } from "./queries";

/** The block or item that the tabs below are about, and what can be done to it. */
export function ChosenBlock({ run, name, clear }: { run: RunDetail; name: string; clear: () => void }) {
  const block = run.blocks.find((each) => each.name === name);
  const chosen = block ?? instancesOf(run).find((each) => each.name === name);
  const last = chosen?.attempts.at(-1);
  return (
    <Group component="section" aria-label="Chosen block" gap="xs">
      <Text fw={600} style={{ overflowWrap: "anywhere" }}>
        {name}
      </Text>
      {chosen && <StatusBadge status={chosen.status} />}
      <Text size="xs" c="dimmed" style={{ overflowWrap: "anywhere" }}>
        {block?.items ? tally(block.items) : last?.marked && reasonOf(last)}
      </Text>
      <MarkBlock run={run} block={name} />
      <CloseButton size="sm" aria-label="Show all blocks" onClick={clear} />
    </Group>
  );
}
