import { Group, Text, UnstyledButton } from "@mantine/core";
import { TagChip } from "../components/TagChip";
import type { Day } from "./day";

const MAX_TAGS = 8;

export function Legend({ day, chooseTag }: { day: Day; chooseTag: (tag: string) => void }) {
  const tags = [...new Set(day.triggers.flatMap((trigger) => trigger.tags))].sort();
  return (
    <Group component="section" aria-label="Legend" gap={4}>
      {tags.slice(0, MAX_TAGS).map((tag) => (
        <UnstyledButton key={tag} h={24} onClick={() => chooseTag(tag)}>
          <TagChip tag={tag} />
        </UnstyledButton>
      ))}
      {tags.length > MAX_TAGS && (
        <Text size="xs" c="dimmed">
          and {tags.length - MAX_TAGS} more
        </Text>
      )}
      <Text size="xs" c="dimmed" ml="auto">
        Starts planned by today’s recurring schedules, and what is on record of any other.
      </Text>
    </Group>
  );
}
