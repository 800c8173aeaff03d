import { Button, Checkbox, Group, Modal, NativeSelect, Stack, Text, TextInput } from "@mantine/core";
import { useSetState } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { Plus, Users } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import { answer, api } from "../api/client";
import { usePaged } from "../api/queries";
import { useDenial } from "../api/viewer";
import { type Column, PagedTable } from "../components/DataTable";
import { Guarded } from "../components/Guarded";
import { PageHeader } from "../components/PageHeader";
import { EmptyState } from "../components/states";
import { TextLink } from "../components/TextLink";
import { Time } from "../components/Time";
import { Refusal, refusedFields } from "../forms/refusal";
import { sending } from "../forms/submitting";
import { sentenceCase } from "../lib/words";
import { Groups } from "./Groups";
import { type User, userPath } from "./queries";

const KINDS = ["user", "service_principal"].map((value) => ({ value, label: sentenceCase(value) }));
const COLUMNS: Column<User>[] = [
  {
    title: "Name",
    cell: ({ name }) => (
      <TextLink to={userPath(name)} fw={500}>
        {name}
      </TextLink>
    ),
  },
  { title: "Kind", cell: ({ kind }) => sentenceCase(kind) },
  { title: "Access", width: "40%", cell: (user) => <Text lineClamp={1}>{accessOf(user)}</Text> },
  {
    title: "Logs in with",
    cell: ({ oidc, has_password }) =>
      oidc ? "Single sign-on" : has_password ? "Password or token" : "Token",
  },
  { title: "Created", cell: ({ created_at }) => <Time value={created_at} seconds={false} /> },
];

export function Component() {
  const [isAdding, setAdding] = useState(false);
  const paged = usePaged(["users"], (query, signal) =>
    answer(api.GET("/api/v1/users", { params: { query }, signal })),
  );
  const add = (
    <Guarded denial={useDenial()("admin")}>
      <Button leftSection={<Plus size={14} />} onClick={() => setAdding(true)}>
        Add user
      </Button>
    </Guarded>
  );
  const empty = (
    <EmptyState title="No users yet" icon={Users}>
      Until you add one, everything is done as the built-in admin.
    </EmptyState>
  );
  return (
    <>
      <PageHeader title="Users" actions={add} />
      <PagedTable label="Users" paged={paged} columns={COLUMNS} rowKey={({ name }) => name} empty={empty} />
      {paged.query.isSuccess && <Groups />}
      <Modal opened={isAdding} onClose={() => setAdding(false)} title="Add a user or service principal">
        <NewUser close={() => setAdding(false)} />
      </Modal>
    </>
  );
}

function accessOf({ admin, oidc, grants }: User): string {
  return admin || oidc?.admin
    ? "Admin"
    : [...new Set(grants.map((grant) => grant.pipeline))].join(", ") || "None";
}

function NewUser({ close }: { close: () => void }) {
  const navigate = useNavigate();
  const [draft, set] = useSetState({ name: "", kind: "user" as User["kind"], admin: false, password: "" });
  const hasPassword = draft.kind === "user";
  const add = useMutation({
    mutationFn: () =>
      answer(
        api.POST("/api/v1/users", {
          body: { ...draft, password: hasPassword ? draft.password : null } as never,
        }),
      ),
    onSuccess: (user) => navigate(userPath(user.name)),
  });
  const faults = refusedFields(add.error);
  return (
    <Stack component="form" gap="sm" {...sending(add, undefined)}>
      <TextInput
        label="Name"
        data-autofocus
        autoComplete="off"
        value={draft.name}
        error={faults.name}
        onChange={(event) => set({ name: event.target.value })}
      />
      <NativeSelect
        label="Kind"
        description="A service principal has tokens, and no password."
        data={KINDS}
        value={draft.kind}
        onChange={(event) => set({ kind: event.target.value as User["kind"] })}
      />
      {hasPassword && (
        <TextInput
          type="password"
          label="Password"
          autoComplete="new-password"
          value={draft.password}
          error={faults.password}
          onChange={(event) => set({ password: event.target.value })}
        />
      )}
      <Checkbox
        size="xs"
        label="Admin: may do everything"
        checked={draft.admin}
        onChange={(event) => set({ admin: event.target.checked })}
      />
      <Refusal error={add.error} shownAt={["name", "password"]} />
      <Group justify="flex-end" gap="xs">
        <Button variant="default" onClick={close}>
          Cancel
        </Button>
        <Button type="submit" loading={add.isPending}>
          Add
        </Button>
      </Group>
    </Stack>
  );
}
