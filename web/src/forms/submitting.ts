import type { FormEvent } from "react";

/** An `onSubmit` that stays on the page. */
export function submitting(act: () => void) {
  return (event: FormEvent) => {
    event.preventDefault();
    act();
  };
}
