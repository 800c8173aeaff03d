import { notifications } from "@mantine/notifications";
import type { ReactNode } from "react";

const closeButtonProps = { "aria-label": "Dismiss" };

export function notify(message: ReactNode) {
  notifications.show({ message, role: "status", withBorder: true, closeButtonProps });
}

export function notifyFailure(title: string, error: Error) {
  notifications.show({
    title,
    message: error.message,
    color: "red",
    autoClose: 12_000,
    withBorder: true,
    closeButtonProps,
  });
}
