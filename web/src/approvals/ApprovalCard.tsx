import { Button, Group, Stack, Text, TextInput } from "@mantine/core";
import { type ReactNode, useState } from "react";
import { answer, api, type Schemas } from "../api/client";
import { useAction } from "../api/queries";
import { Facts } from "../components/Facts";
import { StatusBadge } from "../components/StatusBadge";
import { Time } from "../components/Time";
import { Panel } from "../forms/layout";
import { notify } from "../lib/notify";
import { sentenceCase } from "../lib/words";

export type Approval = Schemas["ApprovalView"];

const LOOKS: Record<Approval["status"], string> = {
  waiting: "waiting",
  approved: "completed",
  rejected: "failed",
  timed_out: "failed",
  cancelled: "cancelled",
};

export const keyOf = ({ run_id, block, attempt }: Approval) => `${run_id} ${attempt} ${block}`;

interface Props {
  approval: Approval;
  title: string;
  facts?: Record<string, ReactNode>;
}

export function ApprovalCard({ approval, title, facts }: Props) {
  const { status, approvers, expires_at, decided_by, decided_at } = approval;
  const isWaiting = status === "waiting";
  return (
    <Panel title={title} action={<StatusBadge status={LOOKS[status]} label={sentenceCase(status)} />}>
      <Text fw={500} style={{ whiteSpace: "pre-wrap", overflowWrap: "anywhere" }}>
        {approval.question}
      </Text>
      <Facts
        facts={{
          ...facts,
          Asked: <Time value={approval.asked_at} seconds={false} />,
          "Times out": isWaiting && expires_at && <Time value={expires_at} seconds={false} />,
          "Who decides": isWaiting && (approvers.join(", ") || "Whoever may manage its runs"),
          "Decided by": decided_by,
          Decided: decided_at && <Time value={decided_at} seconds={false} />,
          Note: approval.note,
        }}
      />
      {isWaiting && approval.denial && <Text c="dimmed">You cannot answer: {approval.denial}.</Text>}
      {isWaiting && !approval.denial && <Answer approval={approval} />}
    </Panel>
  );
}

/** Not a form: Enter in the note must decide nothing. */
function Answer({ approval: { run_id, block, attempt } }: { approval: Approval }) {
  const [note, setNote] = useState("");
  const decide = useAction(
    "Your decision was not taken",
    (verb: "approve" | "reject") =>
      answer(
        api.POST(`/api/v1/runs/{run_id}/blocks/{block}/${verb}`, {
          params: { path: { run_id, block } },
          body: { note: note.trim() || null, attempt },
        }),
      ),
    ({ status }) => notify(`${sentenceCase(status)} ${block} of run ${run_id}`),
  );
  // A list closes up once one is decided, and a double click's second half could meet the next one's button.
  const button = (verb: "approve" | "reject") => ({
    loading: decide.isPending && decide.variables === verb,
    disabled: decide.isPending,
    onClick: ({ detail }: { detail: number }) => detail < 2 && decide.mutate(verb),
  });
  return (
    <Stack gap="xs" maw={520}>
      <TextInput
        aria-label="Note"
        placeholder="Note (optional)"
        maxLength={1000}
        value={note}
        onChange={(event) => setNote(event.target.value)}
      />
      <Group gap="xs">
        <Button {...button("approve")}>Approve</Button>
        <Button variant="default" {...button("reject")}>
          Reject
        </Button>
      </Group>
    </Stack>
  );
}
