import { Button, Code, Group, Modal, NativeSelect, Stack, Text, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { Copy, Plus } from "lucide-react";
import { useState } from "react";
import { answer, api, type Schemas } from "../api/client";
import { refetchShown, useAction, usePaged } from "../api/queries";
import { ConfirmDialog } from "../components/ConfirmDialog";
import { PagedTable } from "../components/DataTable";
import { Notice } from "../components/Notice";
import { StatusBadge } from "../components/StatusBadge";
import { Time } from "../components/Time";
import { Section } from "../forms/layout";
import { Refusal, refusedFields } from "../forms/refusal";
import { sending } from "../forms/submitting";
import { copy } from "../lib/clipboard";

const REFRESH_MS = 15_000; // An expiry is no change that the server reports.
const DAY_MS = 86_400_000;
const LIVES = [
  ...["7", "30", "90", "365"].map((value) => ({ value, label: `In ${value} days` })),
  { value: "", label: "Never" },
];

export function Tokens({ name }: { name: string }) {
  const [isCreating, setCreating] = useState(false);
  const [doomed, setDoomed] = useState<Schemas["TokenView"]>();
  const paged = usePaged(
    ["tokens", name],
    (query, signal) =>
      answer(api.GET("/api/v1/users/{name}/tokens", { params: { path: { name }, query }, signal })),
    { refetchInterval: REFRESH_MS },
  );
  const revoke = useAction(
    "The token was not revoked",
    (token_id: number) =>
      answer(api.DELETE("/api/v1/users/{name}/tokens/{token_id}", { params: { path: { name, token_id } } })),
    () => setDoomed(undefined),
  );
  const create = (
    <Button variant="default" leftSection={<Plus size={14} />} onClick={() => setCreating(true)}>
      New token
    </Button>
  );
  return (
    <Section title="Tokens" description="For the command line and the API." action={create}>
      <PagedTable
        label="Tokens"
        paged={paged}
        rowKey={({ id }) => id}
        empty={
          <Text c="dimmed" p="sm">
            No tokens.
          </Text>
        }
        columns={[
          { title: "Comment", cell: ({ id, comment }) => comment ?? `Token ${id}` },
          { title: "Status", cell: (token) => <Standing token={token} /> },
          { title: "Created", cell: ({ created_at }) => <Time value={created_at} seconds={false} /> },
          {
            title: "Expires",
            cell: ({ expires_at }) => (expires_at ? <Time value={expires_at} seconds={false} /> : "Never"),
          },
          {
            title: "Actions",
            align: "right",
            cell: (token) => (
              <Button variant="default" size="compact-xs" onClick={() => setDoomed(token)}>
                {token.expired ? "Remove" : "Revoke"}
              </Button>
            ),
          },
        ]}
      />
      <Modal
        opened={isCreating}
        onClose={() => setCreating(false)}
        closeOnClickOutside={false}
        title={`New token for ${name}`}
      >
        <NewToken name={name} close={() => setCreating(false)} />
      </Modal>
      <ConfirmDialog
        opened={doomed !== undefined}
        title={doomed?.expired ? "Remove this token?" : "Revoke this token?"}
        danger
        busy={revoke.isPending}
        onConfirm={() => doomed && revoke.mutate(doomed.id)}
        onClose={() => setDoomed(undefined)}
      >
        {doomed?.expired
          ? "It has expired, so nothing can use it."
          : "Whatever uses it stops working at once."}
      </ConfirmDialog>
    </Section>
  );
}

function Standing({ token }: { token: Schemas["TokenView"] }) {
  if (token.expired) return <StatusBadge status="missed" label="Expired" />;
  return token.needs_sign_in ? (
    <StatusBadge status="blocked" label="Needs a sign-in" />
  ) : (
    <StatusBadge status="active" />
  );
}

function NewToken({ name, close }: { name: string; close: () => void }) {
  const [comment, setComment] = useState("");
  const [days, setDays] = useState("90");
  const create = useMutation({
    mutationFn: () => {
      const expires_at = days ? new Date(Date.now() + Number(days) * DAY_MS).toISOString() : null;
      return answer(
        api.POST("/api/v1/users/{name}/tokens", {
          params: { path: { name } },
          body: { comment: comment.trim() || null, expires_at },
        }),
      );
    },
    onSuccess: () => void refetchShown(),
    gcTime: 0, // The secret goes with the dialog.
  });
  if (create.data) {
    const { token } = create.data;
    return (
      <Stack gap="sm">
        <Notice tone="warn">Copy it now: it is shown only this once.</Notice>
        <Code block style={{ whiteSpace: "pre-wrap", overflowWrap: "anywhere" }}>
          {token}
        </Code>
        <Group justify="flex-end" gap="xs">
          <Button
            variant="default"
            autoFocus
            leftSection={<Copy size={14} />}
            onClick={() => copy(token, "Token")}
          >
            Copy token
          </Button>
          <Button onClick={close}>Done</Button>
        </Group>
      </Stack>
    );
  }
  return (
    <Stack component="form" gap="sm" {...sending(create, undefined)}>
      <TextInput
        label="Comment"
        placeholder="What it is for"
        data-autofocus
        value={comment}
        error={refusedFields(create.error).comment}
        onChange={(event) => setComment(event.target.value)}
      />
      <NativeSelect
        label="Expires"
        data={LIVES}
        value={days}
        onChange={(event) => setDays(event.target.value)}
      />
      <Refusal error={create.error} shownAt={["comment"]} />
      <Group justify="flex-end" gap="xs">
        <Button variant="default" onClick={close}>
          Cancel
        </Button>
        <Button type="submit" loading={create.isPending}>
          Create token
        </Button>
      </Group>
    </Stack>
  );
}
