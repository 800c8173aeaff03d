import { ActionIcon, Group, NativeSelect, Popover, Select, Stack, TextInput, Tooltip } from "@mantine/core";
import { useDebouncedCallback } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { Ellipsis, PanelRight, RefreshCw, Search } from "lucide-react";
import { useState } from "react";
import { answer, api } from "../api/client";
import { ZoneInput } from "../forms/ZoneInput";
import { DateChooser } from "./DateChooser";
import { STATUSES } from "./statuses";
import type { Calendar } from "./useCalendar";
import { FILTERABLE } from "./wanted";

interface Props {
  calendar: Calendar;
  showsDetails: boolean;
  toggleDetails: () => void;
}

export function Toolbar({ calendar, showsDetails, toggleDetails }: Props) {
  const { query, choose } = calendar;
  const [typed, setTyped] = useState<string>();
  const search = useDebouncedCallback((q: string) => choose({ q }), 200);
  const detailsLabel = showsDetails ? "Hide details" : "Show details";
  return (
    <Group gap="xs" align="start">
      <DateChooser date={calendar.date ?? query.data?.today} choose={(date) => choose({ date })} />
      <TextInput
        type="search"
        size="xs"
        w={240}
        ml="auto"
        aria-label="Search by pipeline or trigger"
        placeholder="Search by pipeline or trigger"
        leftSection={<Search size={14} />}
        value={typed ?? calendar.search ?? ""}
        onChange={(event) => {
          setTyped(event.target.value);
          search(event.target.value);
        }}
        onBlur={() => {
          search.flush();
          setTyped(undefined);
        }}
      />
      <NativeSelect
        size="xs"
        aria-label="Status"
        value={calendar.status ?? ""}
        onChange={(event) => choose({ run_status: event.target.value })}
        data={[
          { value: "", label: "All statuses" },
          ...FILTERABLE.map((value) => ({ value, label: STATUSES[value].word })),
        ]}
      />
      <Group gap={2}>
        <Popover position="bottom-end" width={280} trapFocus returnFocus>
          <Popover.Target>
            <ActionIcon size={30} aria-label="Calendar options" title="Calendar options">
              <Ellipsis size={16} />
            </ActionIcon>
          </Popover.Target>
          <Popover.Dropdown>
            <Options calendar={calendar} />
          </Popover.Dropdown>
        </Popover>
        <Tooltip label="Refresh calendar">
          <ActionIcon size={30} aria-label="Refresh calendar" onClick={() => query.refetch()}>
            <RefreshCw size={15} opacity={query.isFetching ? 0.4 : 1} />
          </ActionIcon>
        </Tooltip>
        <Tooltip label={detailsLabel}>
          <ActionIcon
            size={30}
            aria-label={detailsLabel}
            variant={showsDetails ? "light" : "subtle"}
            onClick={toggleDetails}
          >
            <PanelRight size={16} />
          </ActionIcon>
        </Tooltip>
      </Group>
    </Group>
  );
}

function Options({ calendar }: { calendar: Calendar }) {
  const tags = useQuery({ queryKey: ["calendar tags"], queryFn: () => answer(api.GET("/api/v1/tags")) });
  const names = new Set([...(tags.data?.items.map((tag) => tag.name) ?? []), calendar.tag ?? []].flat());
  return (
    <Stack gap="sm" tabIndex={-1} data-autofocus style={{ outline: "none" }}>
      <ZoneInput
        size="xs"
        label="Display time zone"
        description="Schedules keep their own zones."
        comboboxProps={{ withinPortal: false }}
        value={calendar.tz}
        onChange={(tz) => calendar.choose({ tz })}
      />
      <Select
        size="xs"
        searchable
        allowDeselect={false}
        selectFirstOptionOnChange
        label="Trigger tag"
        error={tags.error?.message}
        comboboxProps={{ withinPortal: false }}
        nothingFoundMessage="No such tag"
        data={[{ value: "", label: "All trigger tags" }, ...names]}
        limit={200}
        value={calendar.tag ?? ""}
        onChange={(calendar_tag) => calendar.choose({ calendar_tag })}
        onFocus={(event) => event.target.select()}
      />
    </Stack>
  );
}
