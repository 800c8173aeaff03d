import { Button, Group, TextInput } from "@mantine/core";
import { useDebouncedCallback } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { Search, X } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { answer, api } from "../api/client";
import { Picker } from "../components/Picker";
import { sentenceCase } from "../lib/words";
import { typeName } from "./trigger";
import { type FilterName, type Filters, isEmpty, pairs } from "./useListFilters";

function valueName(name: FilterName, value: string): string {
  if (name === "type") return typeName(value);
  return name === "status" ? sentenceCase(value) : value;
}

export function describeFilter([name, value]: [FilterName, string]): string {
  return `${sentenceCase(name)}: ${valueName(name, value)}`;
}

function toggled(filters: Filters, name: FilterName, value: string): Filters {
  const values = filters[name] ?? [];
  return {
    ...filters,
    [name]: values.includes(value) ? values.filter((each) => each !== value) : [...values, value],
  };
}

interface Props {
  filters: Filters;
  setFilters: (filters: Filters) => void;
}

export function FilterPickers({
  names,
  pipeline,
  filters,
  setFilters,
}: Props & { names: FilterName[]; pipeline?: string }) {
  const offered = useQuery({
    queryKey: ["trigger filters", pipeline],
    queryFn: ({ signal }) =>
      answer(api.GET("/api/v1/trigger_filters", { params: { query: { pipeline } }, signal })),
    meta: { minIntervalMs: 5000 },
  });
  return names.map((name) => (
    <Picker
      key={name}
      label={sentenceCase(name)}
      values={offered.data?.[name] ?? []}
      nothing={offered.error?.message ?? (offered.isPending ? "Loading…" : undefined)}
      chosen={filters[name] ?? []}
      nameOf={(value) => valueName(name, value)}
      onPick={(value) => setFilters(toggled(filters, name, value))}
    />
  ));
}

export function FilterChips({ filters, setFilters }: Props) {
  if (isEmpty(filters)) return null;
  return (
    <Group component="section" aria-label="Applied filters" gap={6} mb="xs">
      {pairs(filters).map((pair) => (
        <Button
          key={pair.join("=")}
          variant="light"
          size="compact-xs"
          radius="xl"
          aria-label={`Remove ${describeFilter(pair)}`}
          rightSection={<X size={12} />}
          onClick={() => setFilters(toggled(filters, ...pair))}
        >
          {describeFilter(pair)}
        </Button>
      ))}
      <Button variant="subtle" color="gray" size="compact-xs" onClick={() => setFilters({})}>
        Clear
      </Button>
    </Group>
  );
}

export function SearchBox({ search, setSearch }: { search: string; setSearch: (text: string) => void }) {
  const input = useRef<HTMLInputElement>(null);
  const [text, setText] = useState(search);
  const submit = useDebouncedCallback(setSearch, 200);
  useEffect(() => {
    // While someone types, the URL lags behind the box.
    if (document.activeElement !== input.current) setText(search);
  }, [search]);
  return (
    <TextInput
      ref={input}
      type="search"
      size="xs"
      w={240}
      aria-label="Search triggers"
      placeholder="Search triggers"
      leftSection={<Search size={14} />}
      value={text}
      onChange={(event) => {
        setText(event.target.value);
        submit(event.target.value);
      }}
      onBlur={() => submit.flush()}
    />
  );
}
