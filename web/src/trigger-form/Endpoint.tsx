import { Text } from "@mantine/core";
import { Panel } from "../forms/layout";
import { ApiAddress } from "../triggers/ApiAddress";

export function Endpoint({ url, isSigned }: { url: string | null | undefined; isSigned: boolean }) {
  return (
    <Panel title="Endpoint" description="Each POST starts a run, and may give it variables.">
      {url ? (
        <ApiAddress url={url} isSigned={isSigned} />
      ) : (
        <Text>
          Once it is saved, the trigger's page shows its URL{!isSigned && " and a curl line"} to copy.
        </Text>
      )}
    </Panel>
  );
}
