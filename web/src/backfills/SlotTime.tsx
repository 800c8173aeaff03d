import { wallTime } from "../trigger-form/wallTime";

/** On the clocks of the slot's own zone, which say what day it is for. */
export function SlotTime({ slot, zone, withZone }: { slot: string; zone: string; withZone?: boolean }) {
  return (
    <>
      <time dateTime={slot} style={{ whiteSpace: "nowrap" }}>
        {wallTime(slot, zone).replace("T", " ")}
      </time>
      {withZone && ` ${zone}`}
    </>
  );
}
