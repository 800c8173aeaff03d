import { Box, Breadcrumbs, Group, Text, Title } from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import type { ReactNode } from "react";
import { TextLink } from "./TextLink";

interface Props {
  title: string;
  /** The pages above this one. */
  crumbs?: { label: string; to: string }[];
  badges?: ReactNode;
  description?: ReactNode;
  actions?: ReactNode;
}

export function PageHeader({ title, crumbs, badges, description, actions }: Props) {
  useDocumentTitle(`${title} · Tocsin`);
  return (
    <Box mb="sm">
      {crumbs && (
        <Box component="nav" aria-label="Breadcrumbs" fz="xs" mb={4}>
          <Breadcrumbs separatorMargin={6}>
            {crumbs.map(({ label, to }) => (
              <TextLink key={to} to={to} c="dimmed">
                {label}
              </TextLink>
            ))}
          </Breadcrumbs>
        </Box>
      )}
      <Group justify="space-between" gap="xs">
        <Group gap="xs" miw={0}>
          <Title style={{ overflowWrap: "anywhere" }}>{title}</Title>
          {badges}
        </Group>
        <Group gap="xs">{actions}</Group>
      </Group>
      {description && (
        <Text component="div" c="dimmed" mt={2} style={{ overflowWrap: "anywhere" }}>
          {description}
        </Text>
      )}
    </Box>
  );
}
