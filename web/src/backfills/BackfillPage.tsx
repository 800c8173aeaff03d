import { Button, Group, SimpleGrid, Stack } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Ban, RotateCcw, SearchX } from "lucide-react";
import { useState } from "react";
import { useParams } from "react-router";
import { answer, api } from "../api/client";
import { useAction } from "../api/queries";
import { useDenial } from "../api/viewer";
import { ConfirmDialog } from "../components/ConfirmDialog";
import { Facts } from "../components/Facts";
import { Guarded } from "../components/Guarded";
import { Notice } from "../components/Notice";
import { PageHeader } from "../components/PageHeader";
import { StatusBadge } from "../components/StatusBadge";
import { EmptyState, Loaded } from "../components/states";
import { TextLink } from "../components/TextLink";
import { Time } from "../components/Time";
import { ChoiceFilter, useFilters } from "../forms/filters";
import { Panel, Section } from "../forms/layout";
import { paths } from "../lib/paths";
import { grouped } from "../lib/words";
import { hasEnded, RUN_STATUSES } from "../runs/queries";
import { type RunFilter, RunsTable } from "../runs/RunsTable";
import { jsonOf } from "../variables/draft";
import { parseExactly } from "../variables/exact";
import { type Backfill, Progress, partsOf, titleOf } from "./Progress";
import { intervalOf, rangeOf } from "./range";
import { Steps } from "./Steps";

export function Component() {
  const id = Number(useParams().id);
  const params = { path: { backfill_id: id } };
  const query = useQuery({
    queryKey: ["backfill", id],
    queryFn: async ({ signal }) =>
      parseExactly<Backfill>(
        await answer(api.GET("/api/v1/backfills/{backfill_id}", { params, parseAs: "text", signal })),
      ),
  });
  const backfill = query.data;
  return (
    <>
      <PageHeader
        title={backfill ? titleOf(backfill) : "Backfill"}
        crumbs={[{ label: "Backfills", to: "/backfills" }]}
        badges={backfill && <StatusBadge status={backfill.status} />}
        actions={backfill && <Actions backfill={backfill} />}
      />
      <Loaded query={query}>{(loaded) => <Body backfill={loaded} />}</Loaded>
    </>
  );
}

function Body({ backfill }: { backfill: Backfill }) {
  const { pipeline, pipelines, request, trigger_id } = backfill;
  const variables = jsonOf(request.variables ?? {});
  return (
    <Stack gap="md">
      {backfill.reason && (
        <Notice tone={backfill.status === "failed" ? "bad" : "quiet"}>{backfill.reason}</Notice>
      )}
      <SimpleGrid cols={{ base: 1, md: 2 }}>
        <Panel title="Progress">
          <Progress backfill={backfill} />
          <Group gap={6}>
            {partsOf(backfill).map(({ status, label, count }) => (
              <StatusBadge key={label} status={status} label={`${label}: ${grouped(count)}`} />
            ))}
          </Group>
          <Facts
            facts={{
              "Started by": backfill.started_by,
              Created: <Time value={backfill.created_at} />,
              Finished: <Time value={backfill.finished_at} />,
            }}
          />
        </Panel>
        <Panel title="Settings">
          <Facts
            facts={{
              [pipelines.length > 1 ? "Pipelines" : "Pipeline"]: (
                <Group gap="0 12px">
                  {pipelines.map((name) => (
                    <TextLink key={name} to={paths.pipeline(name)}>
                      {name}
                    </TextLink>
                  ))}
                </Group>
              ),
              Range: `${rangeOf(backfill)} (${request.timezone ?? (trigger_id ? "its trigger's zone" : "UTC")})`,
              ...(pipeline && {
                Slots: intervalOf(backfill) ?? "Those of its trigger",
                Trigger: trigger_id && (
                  <TextLink to={paths.trigger(pipeline, trigger_id)}>Trigger {trigger_id}</TextLink>
                ),
                "Only missing": request.only_missing ? "Yes" : "No",
                Order: request.order === "newest" ? "Newest first" : "Oldest first",
              }),
              Dependants: request.downstream ? "Yes" : "No",
              "Runs at once": request.concurrency as number | undefined,
              Variables: variables !== "{}" && variables,
            }}
          />
        </Panel>
      </SimpleGrid>
      {backfill.has_steps ? <Steps id={backfill.id} /> : <Runs backfill={backfill} />}
    </Stack>
  );
}

function Runs({ backfill }: { backfill: Backfill }) {
  const { values, bind, clear } = useFilters("status");
  return (
    <Section
      className=""
      title="Runs"
      action={<ChoiceFilter label="Status" all="All statuses" choices={RUN_STATUSES} {...bind("status")} />}
    >
      <RunsTable
        filter={{ ...(values as RunFilter), backfill_id: backfill.id }}
        empty={clear && <EmptyState title="No run has that status" icon={SearchX} />}
      />
    </Section>
  );
}

function Actions({ backfill }: { backfill: Backfill }) {
  const { kind, pipelines } = backfill;
  const deny = useDenial();
  const denial = pipelines.map((name) => deny("CAN_MANAGE_RUN", name)).find(Boolean);
  const [isAsking, setAsking] = useState(false);
  const params = { path: { backfill_id: backfill.id } };
  const cancel = useAction(`The ${kind} was not cancelled`, () =>
    answer(api.POST("/api/v1/backfills/{backfill_id}/cancel", { params })),
  );
  const retry = useAction(`The ${kind} was not retried`, () =>
    answer(api.POST("/api/v1/backfills/{backfill_id}/retry", { params })),
  );
  if (backfill.status === "completed") return null;
  if (hasEnded(backfill)) {
    return (
      <Guarded denial={denial} hint="Run again what failed, was cancelled or never started">
        <Button
          leftSection={<RotateCcw size={14} />}
          loading={retry.isPending}
          onClick={() => retry.mutate()}
        >
          Retry
        </Button>
      </Guarded>
    );
  }
  return (
    <>
      {backfill.status === "queued" && (
        <Guarded denial={denial}>
          <Button loading={retry.isPending} onClick={() => retry.mutate()}>
            Start
          </Button>
        </Guarded>
      )}
      <Guarded denial={denial}>
        <Button
          variant="default"
          leftSection={<Ban size={14} />}
          loading={cancel.isPending}
          onClick={() => setAsking(true)}
        >
          Cancel {kind}
        </Button>
      </Guarded>
      <ConfirmDialog
        opened={isAsking}
        title={`Cancel this ${kind}?`}
        cancelLabel="No"
        danger
        onConfirm={() => {
          setAsking(false);
          cancel.mutate();
        }}
        onClose={() => setAsking(false)}
      >
        Its runs in progress are cancelled, and no more are started. Retry takes it up again.
      </ConfirmDialog>
    </>
  );
}
