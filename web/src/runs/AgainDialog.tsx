import { answer, api } from "../api/client";
import { usePipeline } from "../pipelines/queries";
import { exactBody } from "../variables/exact";
import type { RunDetail } from "./queries";
import { StartDialog } from "./StartDialog";

export default function AgainDialog({ run, onClose }: { run: RunDetail; onClose: () => void }) {
  const { data: pipeline, isPending } = usePipeline(run.pipeline);
  const params = { path: { run_id: run.id } };
  return (
    <StartDialog
      title={`Run ${run.id} again, as a new run`}
      zone={run.timezone}
      repeats={run}
      parameters={pipeline?.parameters ?? {}}
      defaults={{ ...pipeline?.variables, ...run.variables }}
      send={(options) => answer(api.POST("/api/v1/runs/{run_id}/again", { params, ...exactBody(options) }))}
      opened={!isPending}
      onClose={onClose}
    />
  );
}
