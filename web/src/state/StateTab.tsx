import { Anchor, Button, Group, Stack, Text } from "@mantine/core";
import { Database, Plus } from "lucide-react";
import { useState } from "react";
import { useParams, useSearchParams } from "react-router";
import { useAction } from "../api/queries";
import { useDenial } from "../api/viewer";
import { ConfirmDialog } from "../components/ConfirmDialog";
import { type Column, DataTable, PagedTable, Pager, usePagesOf } from "../components/DataTable";
import { Guarded } from "../components/Guarded";
import { EmptyState, Loaded } from "../components/states";
import { TextLink } from "../components/TextLink";
import { Time } from "../components/Time";
import { Section } from "../forms/layout";
import { paths } from "../lib/paths";
import { counted, formatSize } from "../lib/words";
import { textOfValue } from "../variables/draft";
import { type Change, editState, usePipelineState, useStateHistory } from "./queries";
import { SetDialog } from "./SetDialog";

const WRAPPED = { overflowWrap: "anywhere" } as const;

export function Component() {
  const { pipeline = "" } = useParams();
  return <StateTab key={pipeline} pipeline={pipeline} />;
}

function StateTab({ pipeline }: { pipeline: string }) {
  const [search, setSearch] = useSearchParams();
  const onlyKey = search.get("key") ?? undefined;
  const query = usePipelineState(pipeline);
  const history = useStateHistory(pipeline, onlyKey);
  const state = query.data;
  const { rows, paged } = usePagesOf(state?.entries ?? [], "", "state");
  const denial = useDenial()("CAN_MANAGE", pipeline);
  const [setting, setSetting] = useState<{ from?: Change }>();
  const [doomed, setDoomed] = useState<Change[]>([]);
  const clear = useAction("Nothing was cleared", (entries: Change[]) => {
    setDoomed([]);
    return editState(pipeline, {
      clear: entries.map(({ key }) => key),
      if_unchanged: Object.fromEntries(entries.map(({ key, id }) => [key, id])),
    });
  });

  const action = (label: string, { key }: Change, act: () => void) => (
    <Guarded denial={denial}>
      <Button variant="default" size="compact-xs" aria-label={`${label} ${key}`} onClick={act}>
        {label}
      </Button>
    </Guarded>
  );
  const columns: Column<Change>[] = [
    {
      title: "Key",
      width: "22%",
      cell: ({ key }) => (
        <Anchor component="button" inherit ta="left" style={WRAPPED} onClick={() => setSearch({ key })}>
          {key}
        </Anchor>
      ),
    },
    { title: "Value", cell: (change) => <Value change={change} /> },
    { title: "When", width: 190, cell: ({ at }) => <Time value={at} /> },
    {
      title: "By",
      width: 130,
      cell: ({ run_id, actor }) =>
        run_id ? <TextLink to={paths.run(run_id)}>Run {run_id}</TextLink> : actor,
    },
  ];
  const actions = (cell: Column<Change>["cell"]): Column<Change>[] => [
    ...columns,
    { title: "Actions", width: 130, align: "right", cell },
  ];
  const isCurrent = ({ id }: Change) => state?.entries.some((entry) => entry.id === id);
  return (
    <Stack gap="md" mt="md">
      <Section
        className=""
        title="State"
        description={state && `${formatSize(state.size)} of ${formatSize(state.max_size)}`}
        action={
          <Group gap="xs" wrap="nowrap">
            <Guarded denial={denial}>
              <Button
                variant="default"
                disabled={!rows.length}
                onClick={() => setDoomed(state?.entries ?? [])}
              >
                Clear all
              </Button>
            </Guarded>
            <Guarded denial={denial}>
              <Button leftSection={<Plus size={14} />} disabled={!state} onClick={() => setSetting({})}>
                Set a key
              </Button>
            </Guarded>
          </Group>
        }
      >
        <Loaded query={query}>
          {() => (
            <DataTable
              label="State"
              rows={rows}
              rowKey={({ key }) => key}
              columns={actions((entry) => (
                <Group gap={4} justify="flex-end" wrap="nowrap">
                  {action("Edit", entry, () => setSetting({ from: entry }))}
                  {action("Clear", entry, () => setDoomed([entry]))}
                </Group>
              ))}
              empty={
                <EmptyState title="No state" icon={Database}>
                  What a block writes to tocsin.state is stored when its run completes.
                </EmptyState>
              }
            />
          )}
        </Loaded>
        <Pager paged={paged} />
      </Section>
      <Section
        className=""
        title={onlyKey ? `History of ${onlyKey}` : "History"}
        action={
          onlyKey && (
            <Button variant="subtle" flex="none" onClick={() => setSearch({})}>
              All keys
            </Button>
          )
        }
      >
        <PagedTable
          label="History"
          paged={history}
          rowKey={({ id }) => id}
          columns={actions(
            (change) =>
              !(change.cleared || isCurrent(change)) &&
              action("Restore", change, () => setSetting({ from: change })),
          )}
          empty={<EmptyState title="No changes to show" />}
        />
      </Section>
      {state && setting && (
        <SetDialog state={state} from={setting.from} onClose={() => setSetting(undefined)} />
      )}
      <ConfirmDialog
        opened={doomed.length > 0}
        title={`Clear ${doomed.length === 1 ? doomed[0]?.key : counted(doomed.length, "key")}?`}
        confirmLabel="Clear"
        danger
        onConfirm={() => clear.mutate(doomed)}
        onClose={() => setDoomed([])}
      >
        The next run finds no value, so it may read its source from the start. The history keeps the old one.
      </ConfirmDialog>
    </Stack>
  );
}

function Value({ change: { cleared, value } }: { change: Change }) {
  if (cleared) return <Text c="dimmed">Cleared</Text>;
  const text = textOfValue(value) || '""';
  return (
    <Text ff="monospace" size="xs" lineClamp={3} title={text} style={WRAPPED}>
      {text}
    </Text>
  );
}
