import type { FormEvent } from "react";

/** An `onSubmit` that stays on the page. */
export function submitting(act: () => void) {
  return (event: FormEvent) => {
    event.preventDefault();
    act();
  };
}

interface Mutation<Input> {
  mutate: (input: Input) => void;
  isError: boolean;
  reset: () => void;
}

/** Props for a form that sends one request. A refusal is about what was sent, so any edit takes it away. */
export function sending<Input>({ mutate, isError, reset }: Mutation<Input>, input: Input) {
  return { onSubmit: submitting(() => mutate(input)), onChange: () => isError && reset() };
}
