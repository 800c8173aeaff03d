import { Button, type ButtonProps } from "@mantine/core";
import { type ReactNode, useState } from "react";
import { answer, api, type Schemas } from "../api/client";
import { useAction } from "../api/queries";
import { useDenial } from "../api/viewer";
import { ConfirmDialog } from "../components/ConfirmDialog";
import { Guarded } from "../components/Guarded";
import { notify } from "../lib/notify";
import type { Run } from "../runs/queries";
import type { Trigger } from "../triggers/trigger";
import { inputsInWords } from "./words";

interface Props {
  pipeline: string;
  question: string;
  /** What is given up. */
  children: ReactNode;
  dismiss: () => Promise<Schemas["Dismissal"]>;
  button: ButtonProps & { "aria-label"?: string };
}

function Dismiss({ pipeline, question, children, dismiss, button }: Props) {
  const denial = useDenial()("CAN_MANAGE_RUN", pipeline);
  const [isAsking, setAsking] = useState(false);
  const action = useAction("Nothing was dismissed", dismiss, ({ dismissed }) => {
    setAsking(false);
    notify(`Dismissed ${inputsInWords(dismissed) || "nothing: it was settled already"}`);
  });
  return (
    <>
      <Guarded denial={denial}>
        <Button variant="default" {...button} onClick={() => setAsking(true)} />
      </Guarded>
      {isAsking && (
        <ConfirmDialog
          opened
          title={question}
          confirmLabel="Dismiss"
          danger
          busy={action.isPending}
          onConfirm={() => action.mutate()}
          onClose={() => setAsking(false)}
        >
          {children}
        </ConfirmDialog>
      )}
    </>
  );
}

export function DismissRun({ run, ...look }: { run: Run } & ButtonProps) {
  return (
    <Dismiss
      pipeline={run.pipeline}
      question={`Dismiss what run ${run.id} owes?`}
      button={{ ...look, children: "Dismiss", "aria-label": `Dismiss what run ${run.id} owes` }}
      dismiss={() =>
        answer(api.POST("/api/v1/runs/{run_id}/dismiss", { params: { path: { run_id: run.id } } }))
      }
    >
      This gives up <b>{inputsInWords(run.owed)}</b>, which no run has processed. No later run is given that
      input. Only a retry of this run can still process it.
    </Dismiss>
  );
}

export function DismissFile({ trigger, file }: { trigger: Trigger; file: Schemas["InputView"] }) {
  const [path, waiting] = [String(file.details.path), file.state === "pending"];
  const params = { path: { trigger_id: trigger.id } };
  return (
    <Dismiss
      pipeline={trigger.pipeline}
      question="Dismiss this file?"
      button={{ size: "compact-xs", children: "Dismiss", "aria-label": `Dismiss ${path}` }}
      dismiss={() =>
        answer(
          api.POST("/api/v1/triggers/{trigger_id}/dismiss", {
            params,
            body: { waiting, files: [file.name] },
          }),
        )
      }
    >
      This gives up <b>{path}</b> alone. {!waiting && "A retry of its run goes on with the other files. "}A
      replay can still process it.
    </Dismiss>
  );
}

export function DismissSlot({ slot, triggerId }: { slot: Schemas["SlotView"]; triggerId: number }) {
  const params = { path: { trigger_id: triggerId } };
  const body = { waiting: false, missing: { since: slot.date, until: slot.date } };
  return (
    <Dismiss
      pipeline={slot.pipeline}
      question="Dismiss this missing slot?"
      button={{ size: "compact-xs", children: "Dismiss" }}
      dismiss={() => answer(api.POST("/api/v1/triggers/{trigger_id}/dismiss", { params, body }))}
    >
      It no longer counts as wrong, and nor do the slots that have had no run for lack of it. A repair leaves
      it out. A backfill can still run it.
    </Dismiss>
  );
}

/** With `waiting`, also the input that no run holds yet. */
export function DismissAll({ trigger, waiting = false }: { trigger: Trigger; waiting?: boolean }) {
  const owed = inputsInWords(trigger.owed);
  const params = { path: { trigger_id: trigger.id } };
  return (
    <Dismiss
      pipeline={trigger.pipeline}
      question={waiting ? "Dismiss all pending input?" : "Dismiss all that is owed?"}
      button={{ size: "compact-xs", children: waiting ? "Dismiss pending" : "Dismiss all" }}
      dismiss={() => answer(api.POST("/api/v1/triggers/{trigger_id}/dismiss", { params, body: { waiting } }))}
    >
      {waiting && (
        <>
          This drops <b>all input that waits for a run</b> of {trigger.name}, for good.{" "}
        </>
      )}
      {owed && (
        <>
          {waiting ? "It also" : "This"} gives up <b>{owed}</b>, which the runs of {trigger.name} have left
          unprocessed. No later run is given that input. Only a retry of its own run can still process it.
        </>
      )}
    </Dismiss>
  );
}
