import { Text } from "@mantine/core";
import { Facts } from "../components/Facts";
import { textOfValue, type Variables } from "./draft";

export function VariableList({ variables }: { variables: Variables }) {
  const shown = Object.entries(variables).map(([name, value]) => [
    name,
    <Text key={name} span ff="monospace" size="xs">
      {textOfValue(value) || '""'}
    </Text>,
  ]);
  return shown.length ? <Facts facts={Object.fromEntries(shown)} /> : <Text c="dimmed">No variables.</Text>;
}
