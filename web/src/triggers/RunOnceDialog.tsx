import { answer, api } from "../api/client";
import { usePipeline } from "../pipelines/queries";
import { StartDialog } from "../runs/StartDialog";
import type { Variables } from "../variables/draft";
import { exactBody } from "../variables/exact";
import type { Trigger } from "./trigger";

export default function RunOnceDialog({ trigger, onClose }: { trigger: Trigger; onClose: () => void }) {
  const { data: pipeline, isPending } = usePipeline(trigger.pipeline);
  const params = { path: { trigger_id: trigger.id } };
  return (
    <StartDialog
      title={`Run ${trigger.name} once`}
      zone={trigger.timezone ?? "UTC"}
      parameters={pipeline?.parameters ?? {}}
      defaults={{ ...pipeline?.variables, ...(trigger.definition?.variables as Variables | undefined) }}
      send={(options) =>
        answer(api.POST("/api/v1/triggers/{trigger_id}/run", { params, ...exactBody(options) }))
      }
      opened={!isPending}
      onClose={onClose}
    />
  );
}
