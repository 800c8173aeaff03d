import { Button, Checkbox, Group, NativeSelect, Select, Text } from "@mantine/core";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { CircleCheck, Search, Waypoints, X } from "lucide-react";
import { answer, api } from "../api/client";
import { PageHeader } from "../components/PageHeader";
import { statusLook } from "../components/StatusBadge";
import { EmptyState, Loaded } from "../components/states";
import { FilterBar, useFilters } from "../forms/filters";
import { Network } from "../graph/Network";
import { counted } from "../lib/words";
import { dayChoices } from "../status/range";
import { cardOf, connectionsOf, type MapView, narrowed } from "./drawing";
import { NodeFacts } from "./NodeFacts";

const CAUSES_NAMED = 6;

export function Component() {
  const { values, bind, clear } = useFilters("days", "wrong", "around", "node");
  const days = Number(values.days ?? 7);
  const query = useQuery({
    queryKey: ["map", days],
    queryFn: ({ signal }) => answer(api.GET("/api/v1/map", { params: { query: { days } }, signal })),
    placeholderData: keepPreviousData,
    meta: { minIntervalMs: 3000 },
  });
  const view = query.data && narrowed(query.data, values.around, Boolean(values.wrong));
  const around = query.data?.nodes.find(({ id }) => id === values.around);
  const choose = bind("node").onChange;

  return (
    <>
      <PageHeader title="Map" description="Pipelines, tables and folders, and what lies below a failure." />
      <FilterBar clear={clear}>
        <Select
          searchable
          size="xs"
          w={240}
          aria-label="Search the map"
          placeholder="Pipeline, table or folder"
          leftSection={<Search size={14} />}
          nothingFoundMessage="Nothing of that name is shown"
          limit={50}
          value={null}
          key={values.node}
          data={view?.nodes.map(({ id, name }) => ({ value: id, label: name }))}
          onChange={(id) => id && choose(id)}
        />
        <NativeSelect
          size="xs"
          aria-label="Health goes by"
          data={dayChoices(days)}
          value={days}
          onChange={(event) => bind("days").onChange(event.target.value)}
        />
        <Checkbox
          size="xs"
          label="Only failures and what they reach"
          checked={Boolean(values.wrong)}
          onChange={(event) => bind("wrong").onChange(event.target.checked ? "1" : "")}
        />
        {around && (
          <Button variant="light" rightSection={<X size={13} />} onClick={() => bind("around").onChange("")}>
            Above and below {around.name}
          </Button>
        )}
      </FilterBar>
      <Loaded query={query}>
        {(whole) => {
          const chosen =
            view?.nodes.find(({ id }) => id === values.node) ?? view?.nodes.find(({ is_cause }) => is_cause);
          if (!whole.nodes.length) return <EmptyState title="No pipelines" icon={Waypoints} />;
          if (!view?.nodes.length) return <EmptyState title="Nothing is wrong" icon={CircleCheck} />;
          return (
            <>
              <Causes view={view} choose={choose} />
              <Network
                label="Map of the project"
                cards={view.nodes.map(cardOf)}
                connections={connectionsOf(view)}
                chosen={chosen?.id}
                choose={choose}
                beside={190}
              >
                <NodeFacts view={view} node={chosen} choose={choose} narrow={bind("around").onChange} />
              </Network>
            </>
          );
        }}
      </Loaded>
    </>
  );
}

/** Those that reach the furthest first. */
function Causes({ view, choose }: { view: MapView; choose: (id: string) => void }) {
  const affected = view.nodes.filter((node) => node.affected_by.length);
  const causes = view.nodes
    .filter((node) => node.is_cause)
    .map((node) => ({ ...node, reach: affected.filter((each) => each.affected_by.includes(node.id)).length }))
    .sort((one, other) => other.reach - one.reach);
  return (
    <Group gap={6} mb="xs" mih={24}>
      <Text mr={4}>
        {causes.length
          ? `${counted(causes.length, "failure")}, with ${affected.length} downstream`
          : `Nothing has gone wrong here in ${counted(view.days, "day")}`}
      </Text>
      {causes.slice(0, CAUSES_NAMED).map(({ id, name, health, reach }) => {
        const { Icon, tone } = statusLook(health);
        return (
          <Button
            key={id}
            variant="light"
            color={tone === "bad" ? "red" : "yellow"}
            size="compact-xs"
            maw="100%"
            leftSection={<Icon size={12} />}
            onClick={() => choose(id)}
          >
            {name}
            {reach > 0 && ` → ${reach}`}
          </Button>
        );
      })}
      {causes.length > CAUSES_NAMED && <Text c="dimmed">and {causes.length - CAUSES_NAMED} more</Text>}
    </Group>
  );
}
