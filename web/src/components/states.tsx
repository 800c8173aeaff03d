import { Button, Center, Loader, Stack, Text } from "@mantine/core";
import type { UseQueryResult } from "@tanstack/react-query";
import { CircleAlert, Inbox, type LucideIcon, SearchX } from "lucide-react";
import type { ReactNode } from "react";
import { hasCode } from "../api/client";
import classes from "./components.module.css";

interface EmptyProps {
  title: string;
  icon?: LucideIcon;
  children?: ReactNode;
  action?: ReactNode;
}

export function EmptyState({ title, icon: Icon = Inbox, children, action }: EmptyProps) {
  return (
    <Stack align="center" gap={6} py={48} px="md" ta="center">
      <Icon size={26} strokeWidth={1.5} color="var(--text-dim)" aria-hidden />
      <Text fw={600}>{title}</Text>
      {children && (
        <Text component="div" c="dimmed" maw={460} mb={6}>
          {children}
        </Text>
      )}
      {action}
    </Stack>
  );
}

export function LoadingState() {
  return (
    <Center py={64} role="status" aria-label="Loading">
      <Loader size="sm" color="gray" className={classes.late} />
    </Center>
  );
}

export function ErrorState({ error, retry }: { error: Error; retry?: () => void }) {
  const isMissing = hasCode(error, 404);
  const action = retry && !isMissing && (
    <Button variant="default" onClick={() => retry()}>
      Try again
    </Button>
  );
  return (
    <div role="alert">
      <EmptyState
        title={isMissing ? "Not found" : "This could not be loaded"}
        icon={isMissing ? SearchX : CircleAlert}
        action={action}
      >
        {error.message}
      </EmptyState>
    </div>
  );
}

/** A query's data, or its loading or error state. While the server or the login is away, the last data stays. */
export function Loaded<Data>({
  query,
  children,
}: {
  query: UseQueryResult<Data>;
  children: (data: Data) => ReactNode;
}) {
  const isPassing = hasCode(query.error, 0) || hasCode(query.error, 401);
  if (query.error && !(query.data !== undefined && isPassing)) {
    return <ErrorState error={query.error} retry={query.refetch} />;
  }
  return query.data === undefined ? <LoadingState /> : children(query.data);
}
