import { Select, type SelectProps } from "@mantine/core";
import { useState } from "react";
import { type Level, useDenial } from "../api/viewer";
import { usePipelineNames } from "./queries";

type Props = Omit<SelectProps, "value" | "onChange"> & {
  value: string;
  onChange: (pipeline: string) => void;
  /** Pipelines on which the viewer has less cannot be chosen. */
  needs?: Level;
};

export function PipelineSelect({ value, onChange, needs = "CAN_VIEW", ...rest }: Props) {
  const denial = useDenial();
  const [typed, setTyped] = useState("");
  const found = usePipelineNames(typed === value ? "" : typed);
  const names = new Set([...(found.data ?? []), ...(value ? [value] : [])]);
  return (
    <Select
      searchable
      nothingFoundMessage={found.error?.message ?? (found.isFetching ? "Searching…" : "No such pipeline")}
      clearButtonProps={{ "aria-label": "Clear the pipeline" }}
      allowDeselect={false}
      data={[...names].map((name) => ({ value: name, label: name, disabled: Boolean(denial(needs, name)) }))}
      value={value || null}
      onChange={(name) => onChange(name ?? "")}
      onSearchChange={setTyped}
      {...rest}
    />
  );
}
