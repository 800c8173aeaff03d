import { Button, Code, Text } from "@mantine/core";
import { Copy } from "lucide-react";
import { Panel } from "../forms/layout";
import { copy } from "../lib/clipboard";

const PAYLOAD = '{"pipeline_run": {"variables": {"env": "staging"}}}';
const WRAPPED = { whiteSpace: "pre-wrap", overflowWrap: "anywhere" } as const;

export function Endpoint({ url }: { url: string | null | undefined }) {
  const action = url && (
    <Button variant="default" leftSection={<Copy size={13} />} onClick={() => copy(url, "URL")}>
      Copy URL
    </Button>
  );
  return (
    <Panel title="Endpoint" action={action}>
      {url ? (
        <Code block style={WRAPPED}>
          POST {url}
        </Code>
      ) : (
        <Text>Once it is saved, the trigger's page shows its URL and a curl line to copy.</Text>
      )}
      <Text c="dimmed">Each POST starts a run. Its body may give variables:</Text>
      <Code block style={WRAPPED}>
        {PAYLOAD}
      </Code>
    </Panel>
  );
}
