import type { ChangeEvent } from "react";
import { useState } from "react";
import type { Amount, Draft, Field } from "./draft";
import { changedFields } from "./entry";
import { type Faults, faultsWhileTyping } from "./faults";

type FieldOf<Value> = { [F in Field]: Value extends Draft[F] ? F : never }[Field];
export type Form = ReturnType<typeof useForm>;

/** The draft, its faults, and the props that tie an input to one of its fields. */
export function useForm(initial: Draft) {
  const [draft, setDraft] = useState(initial);
  const [reported, report] = useState<Faults>({});
  const faults = { ...reported, ...faultsWhileTyping(draft) };

  function set(change: Partial<Draft>) {
    setDraft((old) => ({ ...old, ...change }));
    const mended: string[] = changedFields(draft, { ...draft, ...change });
    if (["holidays", "daysOff", "weekend"].some((field) => mended.includes(field)))
      mended.push("calendarName");
    // Another type or frequency shows other fields, and the old faults may be about none of them.
    const isReshaped = ["kind", "frequency", "dialect", "gate"].some((field) => mended.includes(field));
    report((old) =>
      isReshaped ? {} : Object.fromEntries(Object.entries(old).filter(([field]) => !mended.includes(field))),
    );
  }

  const bound = <F extends Field, Value>(field: F) => ({
    value: draft[field],
    error: faults[field],
    onChange: (value: Value) => set({ [field]: value }),
  });
  return {
    draft,
    faults,
    set,
    report,
    list: (field: FieldOf<string[]>) => bound<typeof field, string[]>(field),
    amount: (field: FieldOf<Amount>) => ({
      ...bound<typeof field, Amount>(field),
      allowNegative: false,
      hideControls: true,
    }),
    text: (field: FieldOf<string> | "frequency" | "slaUnit") => ({
      ...bound(field),
      onChange: (event: ChangeEvent<{ value: string }>) => set({ [field]: event.target.value }),
    }),
    flag: (field: FieldOf<boolean>) => ({
      checked: draft[field],
      onChange: (event: ChangeEvent<HTMLInputElement>) => set({ [field]: event.target.checked }),
    }),
  };
}
