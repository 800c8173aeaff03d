import { Group, Tooltip } from "@mantine/core";
import { StatusBadge } from "../components/StatusBadge";
import { sentenceCase } from "../lib/words";
import { FLAG_MEANINGS, type Trigger } from "./trigger";

export function TriggerStatus({ trigger: { status, flag, error } }: { trigger: Trigger }) {
  return (
    <Group gap={3} display="inline-flex">
      {flag ? (
        <Tooltip label={FLAG_MEANINGS[flag]}>
          <span>
            <StatusBadge status="flagged" label={sentenceCase(flag)} />
          </span>
        </Tooltip>
      ) : (
        <StatusBadge status={status} />
      )}
      {error && (
        <Tooltip label={error}>
          <span>
            <StatusBadge status="error" />
          </span>
        </Tooltip>
      )}
    </Group>
  );
}
