import { notifications } from "@mantine/notifications";
import type { ReactNode } from "react";

const closeButtonProps = { "aria-label": "Dismiss" };

export function notify(message: ReactNode) {
  notifications.show({ message, role: "status", withBorder: true, closeButtonProps });
}

/** With an `offer` to act on, it stays until it is dismissed. */
export function notifyFailure(title: string, error: Error, offer?: ReactNode) {
  notifications.show({
    title,
    message: offer ?? error.message,
    color: "red",
    autoClose: offer ? false : 12_000,
    withBorder: true,
    closeButtonProps,
  });
}
