import { TagsInput, type TagsInputProps } from "@mantine/core";
import { useState } from "react";
import { usePipelineNames } from "../pipelines/queries";

export function PipelinesInput(props: TagsInputProps) {
  const [typed, setTyped] = useState("");
  return (
    <TagsInput
      label="Pipelines"
      placeholder="Search pipelines"
      data={usePipelineNames(typed).data}
      onSearchChange={setTyped}
      {...props}
    />
  );
}
