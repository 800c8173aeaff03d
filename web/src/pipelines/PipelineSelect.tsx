import { Select, type SelectProps } from "@mantine/core";
import { useState } from "react";
import { type Level, useDenial } from "../api/viewer";
import { usePipelineNames } from "./queries";

type Props = Omit<SelectProps, "value" | "onChange"> & {
  value: string;
  onChange: (pipeline: string) => void;
  /** Pipelines on which the viewer has less cannot be chosen. */
  needs?: Level;
  /** More names to offer. */
  others?: string[];
};

export function PipelineSelect({ value, onChange, needs = "CAN_VIEW", others = [], ...rest }: Props) {
  const denial = useDenial();
  const [typed, setTyped] = useState("");
  const found = usePipelineNames(typed === value ? "" : typed);
  const names = new Set([...(found.data ?? []), ...others, ...(value ? [value] : [])]);
  return (
    <Select
      searchable
      limit={100}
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
