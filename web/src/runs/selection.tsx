import { Button, Checkbox, Group, Text } from "@mantine/core";
import { Suspense, useState } from "react";
import type { Schemas } from "../api/client";
import { lazyPart } from "../app/lazyPart";
import { counted, sentenceCase } from "../lib/words";
import type { Run } from "./queries";
import type { RunFilter } from "./RunsTable";

const BulkDialog = lazyPart(() => import("./BulkDialog"));
const ACTIONS: Schemas["BulkAction"][] = ["retry", "cancel", "dismiss"];

/** Some runs by id, or all that match on any page. A new filter empties it. */
export function useSelection(filter: RunFilter, shown: Run[]) {
  const list = JSON.stringify(filter);
  const [kept, keep] = useState<{ list: string; ids: number[] | "all" }>({ list, ids: [] });
  if (kept.list !== list) keep({ list, ids: [] });
  const ids = kept.list === list ? kept.ids : [];
  const here = shown.map(({ id }) => id);
  const has = (id: number) => ids === "all" || ids.includes(id);
  const choose = (next: number[] | "all") => keep({ list, ids: next });
  const box = (label: string, some: number[]) => (
    <Checkbox
      size="xs"
      aria-label={label}
      checked={some.length > 0 && some.every(has)}
      indeterminate={some.some(has) && !some.every(has)}
      onChange={() => {
        const others = (ids === "all" ? here : ids).filter((id) => !some.includes(id));
        choose(some.every(has) ? others : [...others, ...some]);
      }}
    />
  );
  return {
    ids,
    filter,
    choose,
    ofPage: box("Select this page", here),
    of: (run: Run) => box(`Select run ${run.id}`, [run.id]),
  };
}

export function SelectionBar({ selection }: { selection: ReturnType<typeof useSelection> }) {
  const { ids, filter, choose } = selection;
  const [action, setAction] = useState<Schemas["BulkAction"]>();
  if (ids.length === 0) return null;
  return (
    <Group gap="xs" mb="xs" role="group" aria-label="Selected runs">
      <Text fw={500}>{ids === "all" ? "All matching runs" : `${counted(ids.length, "run")} selected`}</Text>
      {ACTIONS.map((each) => (
        <Button key={each} variant="default" onClick={() => setAction(each)}>
          {sentenceCase(each)}
        </Button>
      ))}
      {ids !== "all" && (
        <Button variant="subtle" onClick={() => choose("all")}>
          Select all that match
        </Button>
      )}
      <Button variant="subtle" onClick={() => choose([])}>
        Select none
      </Button>
      <Suspense>
        {action && (
          <BulkDialog
            action={action}
            filter={filter}
            ids={ids === "all" ? undefined : ids}
            onClose={(hasActed) => {
              setAction(undefined);
              if (hasActed) choose([]);
            }}
          />
        )}
      </Suspense>
    </Group>
  );
}
