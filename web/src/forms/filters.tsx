import { Button, Group, NativeSelect, TextInput } from "@mantine/core";
import { useDebouncedCallback } from "@mantine/hooks";
import { type ReactNode, useState } from "react";
import { useSearchParams } from "react-router";
import { sentenceCase } from "../lib/words";
import { PipelineSelect } from "../pipelines/PipelineSelect";
import { usePipelinesWithRuns } from "../pipelines/queries";

/** A list's filters, which live in the address. */
export function useFilters<Key extends string>(...keys: Key[]) {
  const [search, setSearch] = useSearchParams();
  const given = keys.flatMap((key) => (search.get(key) ? [[key, search.get(key) as string] as const] : []));
  const values = Object.fromEntries(given) as Partial<Record<Key, string>>;
  return {
    values,
    clear: given.length ? () => setSearch({}, { replace: true }) : undefined,
    bind: (key: Key) => ({
      value: values[key] ?? "",
      onChange(value: string) {
        const next = new URLSearchParams(location.search);
        if (value) next.set(key, value);
        else next.delete(key);
        setSearch(next, { replace: true });
      },
    }),
  };
}

export interface Bound {
  value: string;
  onChange: (value: string) => void;
}

/** A field's own text, which follows the address whenever that changes. The address lags behind typing. */
export function useTyped(value: string): [string, (typed: string) => void] {
  const [kept, keep] = useState({ value, typed: value });
  if (kept.value !== value) keep({ value, typed: kept.typed.trim() === value ? kept.typed : value });
  return [kept.typed, (typed) => keep({ value, typed })];
}

export function TextFilter({
  label,
  placeholder,
  value,
  onChange,
}: Bound & { label: string; placeholder: string }) {
  const [typed, setTyped] = useTyped(value);
  const settle = useDebouncedCallback(onChange, 200);
  return (
    <TextInput
      size="xs"
      aria-label={label}
      placeholder={placeholder}
      value={typed}
      onChange={({ target }) => {
        setTyped(target.value);
        settle(target.value.trim());
      }}
      onBlur={settle.flush}
    />
  );
}

export function FilterBar({ clear, children }: { clear?: () => void; children: ReactNode }) {
  return (
    <Group gap="xs" mb="sm">
      {children}
      {clear && (
        <Button variant="subtle" onClick={clear}>
          Clear
        </Button>
      )}
    </Group>
  );
}

/** It also offers the removed pipelines that still have runs. */
export function PipelineFilter(bound: Bound) {
  const { data: withRuns } = usePipelinesWithRuns();
  return (
    <PipelineSelect
      size="xs"
      w={220}
      aria-label="Pipeline"
      placeholder="All pipelines"
      clearable
      others={withRuns}
      {...bound}
    />
  );
}

export function ChoiceFilter({
  label,
  all,
  choices,
  value,
  onChange,
}: Bound & { label: string; all: string; choices: string[] }) {
  const data = choices.map((choice) => ({
    value: choice,
    label: ["api", "sla"].includes(choice) ? choice.toUpperCase() : sentenceCase(choice),
  }));
  return (
    <NativeSelect
      size="xs"
      aria-label={label}
      data={[{ value: "", label: all }, ...data]}
      value={value}
      onChange={(event) => onChange(event.target.value)}
    />
  );
}
