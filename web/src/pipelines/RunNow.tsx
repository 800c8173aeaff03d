import { Button, Group, Modal, Stack, Text } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { Play } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import { answer, api } from "../api/client";
import { Guarded } from "../components/Guarded";
import { Refusal, refusedFields } from "../forms/refusal";
import { paths } from "../lib/paths";
import { NO_VARIABLES, read } from "../variables/draft";
import { exactBody } from "../variables/exact";
import { VariablesEditor } from "../variables/VariablesEditor";
import type { Pipeline } from "./queries";

export function RunNow({ pipeline, denial }: { pipeline: Pipeline; denial: string | undefined }) {
  const navigate = useNavigate();
  const [isOpen, setOpen] = useState(false);
  const [draft, setDraft] = useState(NO_VARIABLES);
  const { variables } = read(draft);
  const start = useMutation({
    mutationFn: () => answer(api.POST("/api/v1/runs", exactBody({ pipeline: pipeline.name, variables }))),
    onSuccess: (run) => navigate(paths.run(run.id)),
  });
  return (
    <>
      <Guarded denial={denial}>
        <Button leftSection={<Play size={14} />} onClick={() => setOpen(true)}>
          Run now
        </Button>
      </Guarded>
      <Modal size="lg" opened={isOpen} onClose={() => setOpen(false)} title={`Run ${pipeline.name}`}>
        <Stack gap="sm">
          <Text c="dimmed">Variables given here apply to this run only.</Text>
          <VariablesEditor
            value={draft}
            defaults={pipeline.variables}
            error={refusedFields(start.error).variables}
            onChange={(next) => {
              setDraft(next);
              start.reset();
            }}
          />
          <Refusal error={start.error} shownAt={["variables"]} />
          <Group justify="flex-end" gap="xs">
            <Button variant="default" onClick={() => setOpen(false)}>
              Cancel
            </Button>
            <Button
              data-autofocus
              disabled={!variables}
              loading={start.isPending}
              onClick={() => start.mutate()}
            >
              Start run
            </Button>
          </Group>
        </Stack>
      </Modal>
    </>
  );
}
