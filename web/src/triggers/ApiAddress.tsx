import { ActionIcon, Code, Group, Stack, Text, Tooltip } from "@mantine/core";
import { Copy } from "lucide-react";
import { copy } from "../lib/clipboard";

const BODY = '{"pipeline_run": {"variables": {}}}';

const quoted = (word: string) => `'${word.replaceAll("'", "'\\''")}'`;

/** An API trigger's URL, and a command that calls it. */
export function ApiAddress({ url, isSigned }: { url: string; isSigned: boolean }) {
  const curl = `curl -X POST ${quoted(url)} -H 'Content-Type: application/json' -d ${quoted(BODY)}`;
  return (
    <Stack gap={6}>
      <Copyable name="URL" text={url} />
      {isSigned ? (
        <Text c="dimmed">A request without a valid signature is refused.</Text>
      ) : (
        <Copyable name="curl" text={curl} />
      )}
    </Stack>
  );
}

function Copyable({ name, text }: { name: string; text: string }) {
  return (
    <Group gap="xs" wrap="nowrap">
      <Text c="dimmed" w={30} flex="none">
        {name}
      </Text>
      <Code flex={1} px={8} py={5} style={{ overflowWrap: "anywhere" }}>
        {text}
      </Code>
      <Tooltip label="Copy">
        <ActionIcon aria-label={`Copy ${name}`} onClick={() => copy(text, name)}>
          <Copy size={14} />
        </ActionIcon>
      </Tooltip>
    </Group>
  );
}
