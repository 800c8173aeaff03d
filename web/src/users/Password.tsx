import { Button, Group, Stack, TextInput } from "@mantine/core";
import { useSetState } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import type { ChangeEvent } from "react";
import { ApiError, answer, api } from "../api/client";
import { queryClient, refetchShown } from "../api/queries";
import { useViewer } from "../api/viewer";
import { Notice } from "../components/Notice";
import { Section } from "../forms/layout";
import { Refusal, refusedFields } from "../forms/refusal";
import { sending } from "../forms/submitting";
import { farewellQuery } from "../login/notices";

const BLANK = { current_password: "", password: "", repeated: "" };

export function Password({ name }: { name: string }) {
  const viewer = useViewer();
  const isSelf = viewer.name === name;
  const [draft, set] = useSetState(BLANK);
  const change = useMutation({
    mutationFn: async () => {
      if (draft.password !== draft.repeated)
        throw new ApiError(400, "The passwords differ.", { repeated: "The passwords differ." });
      const body = {
        password: draft.password,
        current_password: viewer.admin ? null : draft.current_password,
      };
      await answer(api.PUT("/api/v1/users/{name}/password", { params: { path: { name } }, body }));
    },
    onSuccess: () => {
      set(BLANK);
      if (isSelf)
        queryClient.setQueryData(farewellQuery.queryKey, "Password changed. Log in with the new one.");
      void refetchShown();
    },
  });
  const faults = refusedFields(change.error);
  const input = (field: keyof typeof BLANK) => ({
    type: "password",
    autoComplete: field === "current_password" ? "current-password" : "new-password",
    value: draft[field],
    error: faults[field],
    onChange: (event: ChangeEvent<HTMLInputElement>) => set({ [field]: event.target.value }),
  });
  return (
    <Section
      title="Password"
      description={`Changing it ends all of ${isSelf ? "your" : "their"} logins. Tokens go on working.`}
    >
      <Stack component="form" gap="sm" maw={340} {...sending(change, undefined)}>
        {!viewer.admin && <TextInput label="Current password" {...input("current_password")} />}
        <TextInput label="New password" {...input("password")} />
        <TextInput label="New password again" {...input("repeated")} />
        <Refusal error={change.error} shownAt={Object.keys(BLANK)} />
        {change.isSuccess && <Notice tone="good">Password changed.</Notice>}
        <Group>
          <Button type="submit" variant="default" loading={change.isPending}>
            Change password
          </Button>
        </Group>
      </Stack>
    </Section>
  );
}
