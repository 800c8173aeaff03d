import "@mantine/dates/styles.css";
import { DatePicker } from "@mantine/dates";

const LABELS = {
  previousMonth: "Previous month",
  nextMonth: "Next month",
  previousYear: "Previous year",
  nextYear: "Next year",
  previousDecade: "Previous decade",
  nextDecade: "Next decade",
};

export default function MonthPicker({
  date,
  pick,
}: {
  date: string | undefined;
  pick: (date: string) => void;
}) {
  return (
    <DatePicker
      value={date}
      defaultDate={date}
      onChange={(value) => value && pick(value)}
      weekendDays={[]}
      hideOutsideDates
      ariaLabels={LABELS}
    />
  );
}
