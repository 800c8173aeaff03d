import { Button } from "@mantine/core";
import { Download } from "lucide-react";
import { pathPrefix } from "../../lib/served";
import type { LogChoice } from "./useFollow";

export function DownloadLogs({
  runId,
  choice: { block, attempt } = {},
}: {
  runId: number;
  choice?: LogChoice;
}) {
  const query = new URLSearchParams({ ...(block && { block }), ...(attempt && { attempt: `${attempt}` }) });
  return (
    <Button
      component="a"
      variant="default"
      href={`${pathPrefix}/api/v1/runs/${runId}/logs/download?${query}`}
      download
      leftSection={<Download size={14} />}
    >
      Download
    </Button>
  );
}
