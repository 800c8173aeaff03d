import { Button } from "@mantine/core";
import { Play } from "lucide-react";
import { useState } from "react";
import { answer, api } from "../api/client";
import { Guarded } from "../components/Guarded";
import { StartDialog } from "../runs/StartDialog";
import { exactBody } from "../variables/exact";
import type { Pipeline } from "./queries";

export function RunNow({ pipeline, denial }: { pipeline: Pipeline; denial: string | undefined }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Guarded denial={denial}>
        <Button leftSection={<Play size={14} />} onClick={() => setOpen(true)}>
          Run now
        </Button>
      </Guarded>
      <StartDialog
        title={`Run ${pipeline.name}`}
        zone="UTC"
        parameters={pipeline.parameters}
        defaults={pipeline.variables}
        send={(options) =>
          answer(api.POST("/api/v1/runs", exactBody({ pipeline: pipeline.name, ...options })))
        }
        opened={isOpen}
        onClose={() => setOpen(false)}
      />
    </>
  );
}
