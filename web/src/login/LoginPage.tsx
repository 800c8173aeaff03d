import {
  Anchor,
  Button,
  Center,
  Code,
  Divider,
  Group,
  Paper,
  PasswordInput,
  Stack,
  Text,
  TextInput,
  Title,
} from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import { useMutation, useQuery } from "@tanstack/react-query";
import { type FormEvent, useState } from "react";
import { answer, api } from "../api/client";
import { queryClient } from "../api/queries";
import logo from "../app/logo.svg";
import { Notice } from "../components/Notice";
import { pathPrefix } from "../lib/served";
import { farewellQuery, problemInAddress } from "./notices";

function send(form: FormData) {
  const field = (name: string) => String(form.get(name));
  return form.has("token")
    ? answer(api.POST("/api/v1/login/token", { body: { token: field("token").trim() } }))
    : answer(api.POST("/api/v1/login", { body: { name: field("name"), password: field("password") } }));
}

export function LoginPage({ formerUser }: { formerUser?: string }) {
  useDocumentTitle("Log in · Tocsin");
  const [byToken, setByToken] = useState(false);
  const logIn = useMutation({
    mutationFn: send,
    onMutate: () => void queryClient.setQueryData(farewellQuery.queryKey, null),
    // A fresh page holds nothing of whoever else was logged in before.
    onSuccess: ({ name }) => (name === formerUser ? queryClient.invalidateQueries() : location.reload()),
  });
  const problem = problemInAddress();
  const farewell = useQuery(farewellQuery).data;
  const provider = useQuery({
    queryKey: ["login methods"],
    queryFn: () => answer(api.GET("/api/v1/login/methods")),
  }).data?.oidc;
  const next = location.pathname.slice(pathPrefix.length) + (problem ? "" : location.search + location.hash);

  function submit(event: FormEvent<HTMLFormElement>) {
    event.preventDefault();
    logIn.mutate(new FormData(event.currentTarget));
  }

  function swap() {
    setByToken(!byToken);
    logIn.reset();
  }

  const required = { required: true, withAsterisk: false };
  return (
    <Center component="main" mih="100dvh" p="md" bg="var(--surface-raised)">
      <Paper component="form" onSubmit={submit} withBorder radius="md" p="xl" w={380}>
        <Stack>
          <Group gap="sm">
            <img src={logo} alt="" width={30} height={30} />
            <Title>Log in to Tocsin</Title>
          </Group>
          {formerUser && (
            <Text c="dimmed">
              Your login has ended. Log in again as {formerUser} to go on where you were.
            </Text>
          )}
          {problem && logIn.isIdle && <Notice tone="warn">{problem}</Notice>}
          {farewell && logIn.isIdle && <Notice tone="good">{farewell}</Notice>}
          {provider && (
            <>
              <Button
                component="a"
                size="sm"
                href={`${pathPrefix}/login/oidc?${new URLSearchParams({ next })}`}
              >
                Log in with {provider}
              </Button>
              <Divider label="or" />
            </>
          )}
          {byToken ? (
            <>
              <PasswordInput
                key="token"
                name="token"
                label="Token"
                autoComplete="off"
                autoFocus
                {...required}
              />
              <Text size="xs" c="dimmed">
                The admin's is in <Code>.tocsin/admin-token</Code>, in the project folder.
              </Text>
            </>
          ) : (
            <>
              <TextInput
                name="name"
                label="Name"
                autoComplete="username"
                autoCapitalize="none"
                autoFocus
                {...required}
              />
              <PasswordInput name="password" label="Password" autoComplete="current-password" {...required} />
            </>
          )}
          {logIn.error && <Notice tone="bad">{logIn.error.message}</Notice>}
          <Button
            type="submit"
            size="sm"
            variant={provider ? "default" : undefined}
            loading={logIn.isPending || logIn.isSuccess}
          >
            Log in
          </Button>
          <Anchor component="button" type="button" onClick={swap}>
            {byToken ? "Use a name and password" : "Use a token"}
          </Anchor>
        </Stack>
      </Paper>
    </Center>
  );
}
