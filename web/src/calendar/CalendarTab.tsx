import { useState } from "react";
import { Notice } from "../components/Notice";
import { Loaded } from "../components/states";
import classes from "./calendar.module.css";
import { DayView } from "./DayView";
import { Legend } from "./Legend";
import { Summary } from "./Summary";
import { Toolbar } from "./Toolbar";
import { useCalendar } from "./useCalendar";

export function CalendarTab() {
  const calendar = useCalendar();
  const [showsDetails, setShowsDetails] = useState(false);
  return (
    <div className={classes.page} aria-busy={calendar.query.isPlaceholderData}>
      <Toolbar
        calendar={calendar}
        showsDetails={showsDetails}
        toggleDetails={() => setShowsDetails(!showsDetails)}
      />
      <Loaded query={calendar.query}>
        {(day) => (
          <>
            <Summary day={day} calendar={calendar} />
            {day.incomplete && (
              <Notice tone="warn" title="This day is incomplete.">
                {day.incomplete_reasons.join(" ")}
              </Notice>
            )}
            <DayView
              day={day}
              isFiltered={Boolean(calendar.search ?? calendar.status ?? calendar.tag)}
              showsDetails={showsDetails}
              showDetails={() => setShowsDetails(true)}
            />
            <Legend day={day} chooseTag={(calendar_tag) => calendar.choose({ calendar_tag })} />
          </>
        )}
      </Loaded>
    </div>
  );
}
