import { Group, Stack, Text, Tooltip } from "@mantine/core";
import { CircleAlert, Inbox } from "lucide-react";
import { StatusBadge } from "../components/StatusBadge";
import { inputsInWords } from "../inputs/words";
import { sentenceCase } from "../lib/words";
import { PauseFacts } from "./Pause";
import { FLAG_MEANINGS, type Trigger } from "./trigger";

export function TriggerStatus({ trigger }: { trigger: Trigger }) {
  const { status, flag, error, pause } = trigger;
  const owed = inputsInWords(trigger.owed);
  if (!flag && !pause && !error && !owed) return <StatusBadge status={status} />;
  return (
    <Stack gap={1} align="flex-start">
      <StatusBadge status={status} />
      {flag && (
        <Tooltip label={FLAG_MEANINGS[flag]}>
          <Text size="xs" c="var(--warn)">
            {sentenceCase(flag)}
          </Text>
        </Tooltip>
      )}
      {pause && (
        <Tooltip label={<PauseFacts pause={pause} />}>
          <Text size="xs" c={pause.file_disagrees ? "var(--warn)" : "dimmed"}>
            {pause.file_disagrees ? "File disagrees" : "Paused"}
          </Text>
        </Tooltip>
      )}
      {error && (
        <Tooltip label={error}>
          <Group gap={4} fz="xs" fw={500} c="var(--bad)">
            <CircleAlert size={12} aria-hidden />
            Error
          </Group>
        </Tooltip>
      )}
      {owed && (
        <Tooltip label={`Its runs owe ${owed}`}>
          <Group gap={4} fz="xs" fw={500} c="var(--warn)">
            <Inbox size={12} aria-hidden />
            Input owed
          </Group>
        </Tooltip>
      )}
    </Stack>
  );
}
