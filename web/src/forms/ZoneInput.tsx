import { Autocomplete, type AutocompleteProps } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { type KeyboardEvent, useState } from "react";
import { answer, api } from "../api/client";
import { browserZone, offsetMinutes, zoneNamed, zonesLike } from "../lib/zones";

type Props = Omit<AutocompleteProps, "value" | "onChange"> & {
  value: string;
  onChange: (zone: string) => void;
};

/** Text that names no zone is passed on as typed, for the server to refuse: no other zone takes its place. */
export function ZoneInput({ value, onChange, error, ...rest }: Props) {
  const query = useQuery({
    queryKey: ["time zones"],
    queryFn: () => answer(api.GET("/api/v1/time_zones")),
    staleTime: Number.POSITIVE_INFINITY,
    meta: { live: false },
  });
  const zones = query.data?.items ?? [];
  const [typed, setTyped] = useState<string>();
  const isUnknown = query.data && !zoneNamed(value, zones) && offsetMinutes(value) === undefined;
  const usual = [value, "UTC", browserZone()].filter((each) => zones.includes(each));

  function settle() {
    const zone = typed?.trim() && (zoneNamed(typed, zones) ?? typed.trim());
    setTyped(undefined);
    if (zone && zone !== value) onChange(zone);
  }

  function settleOnEnter({ key, currentTarget }: KeyboardEvent<HTMLInputElement>) {
    const list = document.getElementById(currentTarget.getAttribute("aria-controls") ?? "");
    if (key === "Enter" && !list?.querySelector("[data-combobox-selected]")) settle();
  }

  return (
    <Autocomplete
      label="Time zone"
      spellCheck={false}
      limit={50}
      data={typed && typed !== value ? zonesLike(typed, zones) : [...new Set([...usual, ...zones])]}
      filter={({ options, limit }) => options.slice(0, limit)}
      value={typed ?? value}
      error={error || (isUnknown && "No such time zone. Choose one from the list.")}
      onChange={setTyped}
      onOptionSubmit={onChange}
      onFocus={(event) => event.target.select()}
      onBlur={settle}
      onKeyDown={settleOnEnter}
      {...rest}
    />
  );
}
