import { Select, type SelectProps } from "@mantine/core";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { answer, api } from "../api/client";
import { type Level, useDenial } from "../api/viewer";
import { useSettled } from "../forms/useSettled";

type Props = Omit<SelectProps, "value" | "onChange"> & {
  value: string;
  onChange: (pipeline: string) => void;
  /** Pipelines on which the viewer has less cannot be chosen. */
  needs?: Level;
};

export function PipelineSelect({ value, onChange, needs = "CAN_VIEW", ...rest }: Props) {
  const denial = useDenial();
  const [typed, setTyped] = useState("");
  const [search] = useSettled(typed === value ? "" : typed);
  const found = useQuery({
    queryKey: ["pipelines", "names", search],
    queryFn: ({ signal }) =>
      answer(api.GET("/api/v1/pipelines", { params: { query: { search, limit: 50 } }, signal })),
    placeholderData: keepPreviousData,
    meta: { live: false },
  });
  const names = new Set([
    ...(found.data?.items.map((pipeline) => pipeline.name) ?? []),
    ...(value ? [value] : []),
  ]);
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
