import { ActionIcon, Button, Group, Popover, TextInput } from "@mantine/core";
import { CalendarDays, ChevronLeft, ChevronRight } from "lucide-react";
import { Suspense, useState } from "react";
import { lazyPart } from "../app/lazyPart";
import { LoadingState } from "../components/states";
import { dateOf, dayAfter } from "./day";

const MonthPicker = lazyPart(() => import("./MonthPicker"));

interface Props {
  /** Undefined until the server has said which day today is. */
  date: string | undefined;
  /** Null is today. */
  choose: (date: string | null) => void;
}

export function DateChooser({ date, choose }: Props) {
  const [typed, setTyped] = useState<string>();
  const [isRefused, setRefused] = useState(false);
  const [isPicking, setPicking] = useState(false);
  const known = date && dateOf(date);
  const step = (days: number) => known && go(dayAfter(known, days));

  function pick(picked: string) {
    go(picked);
    setPicking(false);
  }

  function go(to: string | null) {
    type(undefined);
    choose(to);
  }

  function type(text: string | undefined) {
    setTyped(text);
    setRefused(text !== undefined && text.length >= 10 && !dateOf(text));
  }

  function settle() {
    if (typed && !dateOf(typed)) setRefused(true);
    else if (typed && dateOf(typed) !== known) go(dateOf(typed) ?? null);
    else type(undefined);
  }

  return (
    <Group gap={4} wrap="nowrap" align="start">
      <Button variant="default" mr={4} onClick={() => go(null)}>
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
        error={isRefused && "Write YYYY-MM-DD"}
        onChange={(event) => {
          const text = event.target.value.trim();
          type(text);
          if (dateOf(text) === text) choose(text); // A shorter one may be half typed.
        }}
        onBlur={settle}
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
        onKeyDown={({ key }) => {
          if (key === "Enter") settle();
          if (key === "Escape") type(undefined);
        }}
      />
      <ActionIcon size={30} aria-label="Next day" onClick={() => step(1)}>
        <ChevronRight size={16} />
      </ActionIcon>
    </Group>
  );
}
