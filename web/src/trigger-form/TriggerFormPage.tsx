import { useQuery } from "@tanstack/react-query";
import { FileCode, FileWarning } from "lucide-react";
import { useId } from "react";
import { useParams } from "react-router";
import { PageHeader } from "../components/PageHeader";
import { EmptyState, Loaded, LoadingState } from "../components/states";
import { paths } from "../lib/paths";
import { usePipeline } from "../pipelines/queries";
import { useUnwrittenSource } from "../triggers/actions";
import { readTrigger, type Trigger } from "./saving";
import { TriggerForm } from "./TriggerForm";

export function Component() {
  const { pipeline = "", id } = useParams();
  return id ? (
    <EditTrigger key={id} pipeline={pipeline} id={id} />
  ) : (
    <NewTrigger key={pipeline} pipeline={pipeline} />
  );
}

function NewTrigger({ pipeline }: { pipeline: string }) {
  const query = usePipeline(pipeline);
  return (
    <>
      <PageHeader title="New trigger" crumbs={crumbsOf(pipeline)} />
      {/* Once the form is shown, no failed refetch may take the draft away. */}
      {query.data ? (
        <TriggerForm pipeline={pipeline} details={query.data} />
      ) : (
        <Loaded query={query}>{() => null}</Loaded>
      )}
    </>
  );
}

function EditTrigger({ pipeline, id }: { pipeline: string; id: string }) {
  // Read afresh for each visit, and then left alone: saving finds out whether it has changed.
  const query = useQuery({
    queryKey: ["trigger to edit", id, useId()],
    queryFn: () => readTrigger(Number(id)),
    gcTime: 0,
    staleTime: "static",
    meta: { live: false },
  });
  const trigger = query.data;
  const own = trigger ? [{ label: trigger.name, to: paths.trigger(trigger.pipeline, trigger.id) }] : [];
  return (
    <>
      <PageHeader title="Edit trigger" crumbs={[...crumbsOf(trigger?.pipeline ?? pipeline), ...own]} />
      <Loaded query={query}>{(loaded) => <StoredTrigger trigger={loaded} />}</Loaded>
    </>
  );
}

function StoredTrigger({ trigger }: { trigger: Trigger }) {
  const pipeline = usePipeline(trigger.pipeline); // A trigger outlives its pipeline, so this may fail.
  const source = useUnwrittenSource(trigger);
  if (!trigger.definition) {
    return (
      <EmptyState title="Mend this trigger in its file" icon={FileWarning}>
        {trigger.error}
      </EmptyState>
    );
  }
  if (source && trigger.in_code && trigger.flag !== "not in file") {
    return (
      <EmptyState title={`Change this trigger in ${source}`} icon={FileCode}>
        Tocsin never writes there.
      </EmptyState>
    );
  }
  if (!pipeline.isFetched) return <LoadingState />;
  return <TriggerForm pipeline={trigger.pipeline} details={pipeline.data} opened={trigger} />;
}

function crumbsOf(pipeline: string) {
  return [
    { label: "Pipelines", to: "/pipelines" },
    { label: pipeline, to: paths.pipeline(pipeline) },
    { label: "Triggers", to: paths.pipelineTriggers(pipeline) },
  ];
}
