import { Button, Group, List } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { CalendarClock, Plus, SearchX } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import { answer, api } from "../api/client";
import { useAction, usePaged } from "../api/queries";
import type { operations } from "../api/schema";
import { useDenial } from "../api/viewer";
import { ConfirmDialog } from "../components/ConfirmDialog";
import { Guarded } from "../components/Guarded";
import { Picker } from "../components/Picker";
import { EmptyState } from "../components/states";
import { notify } from "../lib/notify";
import { paths } from "../lib/paths";
import { counted } from "../lib/words";
import { describeFilter, FilterChips, FilterPickers, SearchBox } from "./ListFilters";
import { NoteInput } from "./Pause";
import { TriggerTable } from "./TriggerTable";
import { type Filters, isEmpty, pairs, useListFilters } from "./useListFilters";

type Wanted = Omit<NonNullable<operations["list_triggers"]["parameters"]["query"]>, "cursor" | "limit">;

/** The triggers of one pipeline, or of the whole project. */
export function TriggerList({ pipeline }: { pipeline?: string }) {
  const { names, filters, setFilters, search, setSearch } = useListFilters(pipeline);
  const scope: Filters = pipeline ? { pipeline: [pipeline], ...filters } : filters;
  // The server judges values typed into the URL.
  const wanted = { ...scope, search: search.trim() || undefined } as Wanted;
  const paged = usePaged(["triggers", wanted], (paging, signal) =>
    answer(api.GET("/api/v1/triggers", { params: { query: { ...wanted, ...paging } }, signal })),
  );
  const empty =
    wanted.search || !isEmpty(filters) ? (
      <EmptyState title="No trigger matches" icon={SearchX}>
        Change the search, or remove a filter.
      </EmptyState>
    ) : (
      <EmptyState title="No triggers yet" icon={CalendarClock}>
        A trigger starts a pipeline on a schedule, on an API call, or when data arrives.
      </EmptyState>
    );
  return (
    <div>
      <Group gap="xs" mb="xs">
        <SearchBox search={search} setSearch={setSearch} />
        <FilterPickers names={names} pipeline={pipeline} filters={filters} setFilters={setFilters} />
        <Group gap="xs" ml="auto">
          <DisableAll wanted={wanted} scope={scope} pipeline={pipeline} />
          {pipeline ? <NewTrigger pipeline={pipeline} /> : <NewTriggerAnywhere />}
        </Group>
      </Group>
      <FilterChips filters={filters} setFilters={setFilters} />
      <TriggerTable paged={paged} showPipeline={!pipeline} empty={empty} />
    </div>
  );
}

function DisableAll({ wanted, scope, pipeline }: { wanted: Wanted; scope: Filters; pipeline?: string }) {
  const denial = useDenial();
  const [asking, { open, close }] = useDisclosure();
  const [note, setNote] = useState("");
  const disable = useAction(
    "The triggers were not all disabled",
    () => answer(api.POST("/api/v1/triggers/disable", { body: { ...wanted, note } })),
    ({ items }) => {
      close();
      notify(`${counted(items.length, "trigger")} disabled`);
    },
  );
  const limits = [
    ...(wanted.search ? [`Search: ${wanted.search}`] : []),
    ...pairs(scope).map(describeFilter),
  ];
  return (
    <>
      <Guarded denial={denial("CAN_MANAGE", pipeline)}>
        <Button variant="default" onClick={open}>
          Disable all
        </Button>
      </Guarded>
      <ConfirmDialog
        opened={asking}
        title={limits.length ? "Disable all matching triggers?" : "Disable all triggers?"}
        confirmLabel="Disable"
        danger
        busy={disable.isPending}
        onConfirm={() => disable.mutate()}
        onClose={close}
      >
        Every active trigger that you manage will be disabled, on all pages of this list
        {limits.length ? ":" : "."}
        <List mt={6} fw={500}>
          {limits.map((limit) => (
            <List.Item key={limit}>{limit}</List.Item>
          ))}
        </List>
        <NoteInput mt="sm" value={note} onChange={(event) => setNote(event.target.value)} />
      </ConfirmDialog>
    </>
  );
}

function NewTrigger({ pipeline }: { pipeline: string }) {
  const denial = useDenial();
  const navigate = useNavigate();
  return (
    <Guarded denial={denial("CAN_MANAGE", pipeline)}>
      <Button leftSection={<Plus size={14} />} onClick={() => navigate(paths.newTrigger(pipeline))}>
        New trigger
      </Button>
    </Guarded>
  );
}

async function pipelineNames(signal: AbortSignal): Promise<string[]> {
  const names: string[] = [];
  let cursor: string | null | undefined;
  do {
    const page = await answer(
      api.GET("/api/v1/pipelines", { params: { query: { cursor, limit: 1000 } }, signal }),
    );
    names.push(...page.items.map(({ name }) => name));
    cursor = page.next_cursor;
  } while (cursor);
  return names;
}

function NewTriggerAnywhere() {
  const denial = useDenial();
  const navigate = useNavigate();
  const [isWanted, { open: want }] = useDisclosure();
  const names = useQuery({
    queryKey: ["pipeline names"],
    queryFn: ({ signal }) => pipelineNames(signal),
    enabled: isWanted,
    meta: { minIntervalMs: 30_000 },
  });
  return (
    <Guarded denial={denial("CAN_MANAGE")}>
      <Picker
        label="New trigger"
        variant="filled"
        leftSection={<Plus size={14} />}
        values={names.data?.filter((name) => !denial("CAN_MANAGE", name)) ?? []}
        nothing={names.error?.message ?? (names.isPending ? "Loading…" : "No pipelines")}
        onOpen={want}
        onPick={(name) => navigate(paths.newTrigger(name))}
      />
    </Guarded>
  );
}
