import { Text } from "@mantine/core";
import { Facts } from "../components/Facts";
import { textOfValue, type Variables } from "./draft";
import { descriptionOf, type Parameters } from "./parameters";

export function VariableList({
  variables,
  parameters = {},
}: {
  variables: Variables;
  parameters?: Parameters;
}) {
  const shown = Object.keys({ ...parameters, ...variables }).map((name) => [
    name,
    <>
      {Object.hasOwn(variables, name) ? (
        <Text span ff="monospace" size="xs">
          {textOfValue(variables[name]) || '""'}
        </Text>
      ) : (
        "Required"
      )}
      {Object.hasOwn(parameters, name) && (
        <Text size="xs" c="dimmed">
          {descriptionOf(parameters[name] ?? {})}
        </Text>
      )}
    </>,
  ]);
  return shown.length ? <Facts facts={Object.fromEntries(shown)} /> : <Text c="dimmed">No variables.</Text>;
}
