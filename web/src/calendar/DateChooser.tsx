import { ActionIcon, Button, Group, Popover, TextInput } from "@mantine/core";
import { CalendarDays, ChevronLeft, ChevronRight } from "lucide-react";
import { lazy, Suspense, useState } from "react";
import { LoadingState } from "../components/states";
import { dayAfter, isDate } from "./day";

const MonthPicker = lazy(() => import("./MonthPicker"));

interface Props {
  /** Undefined until the server has said which day today is. */
  date: string | undefined;
  /** Null is today. */
  choose: (date: string | null) => void;
}

export function DateChooser({ date, choose }: Props) {
  const [typed, setTyped] = useState<string>();
  const [isPicking, setPicking] = useState(false);
  const known = date && isDate(date) ? date : undefined;
  const step = (days: number) => known && choose(dayAfter(known, days));

  function pick(picked: string) {
    choose(picked);
    setPicking(false);
  }

  return (
    <Group gap={4} wrap="nowrap" align="start">
      <Button variant="default" mr={4} onClick={() => choose(null)}>
        Today
      </Button>
      <ActionIcon size={30} aria-label="Previous day" onClick={() => step(-1)}>
        <ChevronLeft size={16} />
      </ActionIcon>
      <TextInput
        size="xs"
        w={132}
        aria-label="Date"
        placeholder="YYYY-MM-DD"
        value={typed ?? date ?? ""}
        error={typed !== undefined && typed.length >= 10 && !isDate(typed) && "Write YYYY-MM-DD"}
        onChange={(event) => {
          const text = event.target.value.trim();
          setTyped(text);
          if (isDate(text)) choose(text);
        }}
        onBlur={() => setTyped(undefined)}
        rightSection={
          <Popover opened={isPicking} onChange={setPicking} returnFocus withinPortal={false}>
            <Popover.Target>
              <ActionIcon size={24} aria-label="Pick a date" onClick={() => setPicking(!isPicking)}>
                <CalendarDays size={14} />
              </ActionIcon>
            </Popover.Target>
            <Popover.Dropdown c="var(--text)">
              <Suspense fallback={<LoadingState />}>
                <MonthPicker date={known} pick={pick} />
              </Suspense>
            </Popover.Dropdown>
          </Popover>
        }
        onKeyDown={(event) => event.key === "Escape" && setTyped(undefined)}
      />
      <ActionIcon size={30} aria-label="Next day" onClick={() => step(1)}>
        <ChevronRight size={16} />
      </ActionIcon>
    </Group>
  );
}
