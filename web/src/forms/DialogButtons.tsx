import { Button, type ButtonProps, Group } from "@mantine/core";

/** The foot of a form in a dialog. The other props are the submit button's. */
export function DialogButtons({ onClose, ...submit }: ButtonProps & { onClose: () => void }) {
  return (
    <Group justify="flex-end" gap="xs">
      <Button variant="default" onClick={onClose}>
        Cancel
      </Button>
      <Button type="submit" {...submit} />
    </Group>
  );
}
