import { queryOptions } from "@tanstack/react-query";

/** Said on the login page, since whatever ends a login also takes the usual notices off the screen. */
export const farewellQuery = queryOptions({
  queryKey: ["farewell"],
  queryFn: (): string | null => null,
  enabled: false,
});

const PROBLEMS = new Map([
  ["link=spent", "That login link has been used or has expired."],
  [
    "sign_in=expired",
    "That sign-in took too long, or began in another browser or at another address. Try again.",
  ],
  ["sign_in=denied", "The sign-in was declined, or your account may not use this Tocsin."],
  ["sign_in=failed", "The provider's answer was refused. The server's log has the cause."],
  ["sign_in=unavailable", "The provider cannot be reached. The server's log has the cause."],
]);

/** Why the server sent the browser here. */
export function problemInAddress(): string | undefined {
  return PROBLEMS.get(location.search.slice(1));
}
