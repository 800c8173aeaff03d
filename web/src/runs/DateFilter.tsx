import { Group, TextInput } from "@mantine/core";
import { type Bound, useTyped } from "../forms/filters";

/** The first and the last day that runs are for, each in the run's own zone. */
export function DateFilter({ since, until }: Record<"since" | "until", Bound>) {
  return (
    <Group gap={6} wrap="nowrap">
      <Day label="From day" {...since} />–<Day label="To day" {...until} />
    </Group>
  );
}

function Day({ label, value, onChange }: Bound & { label: string }) {
  const [typed, setTyped] = useTyped(value);
  return (
    <TextInput
      size="xs"
      type="date"
      max="9000-12-31"
      aria-label={label}
      title={`${label}: the day that a run is for, in its own zone`}
      value={typed}
      onChange={({ target }) => {
        setTyped(target.value);
        // A year passes through 0002 and 0020 as it is typed.
        if (!target.value.startsWith("0")) onChange(target.value);
      }}
    />
  );
}
