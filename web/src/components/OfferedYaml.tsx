import { Button, Code, Stack } from "@mantine/core";
import { Copy } from "lucide-react";
import { ApiError } from "../api/client";
import { copy } from "../lib/clipboard";
import { notifyFailure } from "../lib/notify";

const yamlOf = (error: Error) => (error instanceof ApiError ? error.yaml : undefined);

/** The entry that the server did not write to its file, if the refusal has one. */
export function OfferedYaml({ error }: { error: Error }) {
  const yaml = yamlOf(error);
  if (!yaml) return null;
  return (
    <Stack gap={6} mt={6} align="flex-start">
      <Code block w="100%" mah={220} tabIndex={0}>
        {yaml}
      </Code>
      <Button variant="default" leftSection={<Copy size={14} />} onClick={() => copy(yaml, "YAML")}>
        Copy YAML
      </Button>
    </Stack>
  );
}

export function notifyRefusal(title: string, error: Error) {
  const offer = (
    <>
      {error.message}
      <OfferedYaml error={error} />
    </>
  );
  notifyFailure(title, error, yamlOf(error) ? offer : undefined);
}
