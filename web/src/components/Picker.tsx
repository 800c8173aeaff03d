import { Button, type ButtonProps, Checkbox, Combobox, Group, Text, useCombobox } from "@mantine/core";
import { ChevronDown } from "lucide-react";
import { useState } from "react";

const MOST_SHOWN = 100;

interface Props extends ButtonProps {
  label: string;
  values: string[];
  /** With it, the list stays open and ticks these. */
  chosen?: string[];
  nameOf?: (value: string) => string;
  onPick: (value: string) => void;
  onOpen?: () => void;
  /** Shown when there are no values. */
  nothing?: string;
}

/** A button that opens a list to search and pick from. */
export function Picker({
  label,
  values,
  chosen,
  nameOf = String,
  onPick,
  onOpen,
  nothing = "None",
  ...button
}: Props) {
  const [search, setSearch] = useState("");
  const store = useCombobox({
    onDropdownOpen: () => {
      store.focusSearchInput();
      onOpen?.();
    },
    onDropdownClose: (cause) => {
      setSearch("");
      store.resetSelectedOption();
      if (cause === "keyboard") store.focusTarget();
    },
  });
  const found = values.filter((value) => nameOf(value).toLowerCase().includes(search.trim().toLowerCase()));
  return (
    <Combobox
      store={store}
      width={240}
      position="bottom-start"
      size="xs"
      shadow="md"
      keepMounted={false}
      onOptionSubmit={onPick}
    >
      <Combobox.Target withAriaAttributes={false} withKeyboardNavigation={false}>
        <Button
          variant="default"
          rightSection={<ChevronDown size={13} />}
          aria-haspopup="listbox"
          aria-expanded={store.dropdownOpened}
          {...button}
          onClick={() => store.toggleDropdown()}
        >
          {label}
        </Button>
      </Combobox.Target>
      <Combobox.Dropdown>
        <Combobox.Search
          aria-label={`${label}: search`}
          placeholder="Search"
          value={search}
          onChange={(event) => setSearch(event.target.value)}
        />
        <Combobox.Options
          aria-label={label}
          aria-multiselectable={chosen !== undefined}
          mah={280}
          style={{ overflowY: "auto" }}
        >
          {found.slice(0, MOST_SHOWN).map((value) => (
            <Combobox.Option key={value} value={value} aria-checked={chosen?.includes(value)}>
              <Group gap={6} wrap="nowrap">
                {chosen && <Checkbox.Indicator size="xs" radius="sm" checked={chosen.includes(value)} />}
                <Text span truncate>
                  {nameOf(value)}
                </Text>
              </Group>
            </Combobox.Option>
          ))}
        </Combobox.Options>
        {found.length === 0 && <Combobox.Empty>{values.length ? "No match" : nothing}</Combobox.Empty>}
        {found.length > MOST_SHOWN && <Combobox.Empty>Search to find the rest</Combobox.Empty>}
      </Combobox.Dropdown>
    </Combobox>
  );
}
