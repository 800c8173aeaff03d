import { Button, Center, Group, PasswordInput, Stack, TextInput, Title } from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { answer, api } from "../api/client";
import logo from "../app/logo.svg";
import { Notice } from "../components/Notice";

export function LoginPage() {
  useDocumentTitle("Log in · Tocsin");
  const [name, setName] = useState("");
  const [password, setPassword] = useState("");
  const logIn = useMutation({
    mutationFn: () => answer(api.POST("/api/v1/login", { body: { name, password } })),
    onSuccess: () => location.reload(),
  });
  return (
    <Center component="main" mih="90dvh">
      <form
        onSubmit={(event) => {
          event.preventDefault();
          logIn.mutate();
        }}
      >
        <Stack w={320}>
          <Group gap="sm">
            <img src={logo} alt="" width={30} height={30} />
            <Title>Log in to Tocsin</Title>
          </Group>
          <TextInput label="Name" value={name} onChange={(event) => setName(event.target.value)} />
          <PasswordInput
            label="Password"
            value={password}
            onChange={(event) => setPassword(event.target.value)}
          />
          {logIn.error && <Notice tone="bad">{logIn.error.message}</Notice>}
          <Button type="submit" size="sm">
            Log in
          </Button>
        </Stack>
      </form>
    </Center>
  );
}
