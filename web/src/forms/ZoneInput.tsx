import { Select, type SelectProps } from "@mantine/core";
import { useMemo } from "react";
import { browserZone } from "../lib/zones";

const ZONES = Intl.supportedValuesOf("timeZone");

type Props = Omit<SelectProps, "value" | "onChange"> & { value: string; onChange: (zone: string) => void };

export function ZoneInput({ value, onChange, ...rest }: Props) {
  const zones = useMemo(() => [...new Set(["UTC", browserZone(), value, ...ZONES])], [value]);
  return (
    <Select
      label="Time zone"
      searchable
      autoSelectOnBlur
      selectFirstOptionOnChange
      allowDeselect={false}
      limit={50}
      nothingFoundMessage="No such time zone"
      data={zones}
      filter={({ options, search, limit }) => {
        const wanted = search.trim().toLowerCase().replaceAll(" ", "_");
        return options
          .filter((each) => "value" in each && each.value.toLowerCase().includes(wanted))
          .slice(0, limit);
      }}
      onFocus={(event) => event.target.select()}
      value={value}
      onChange={(zone) => zone && onChange(zone)}
      {...rest}
    />
  );
}
