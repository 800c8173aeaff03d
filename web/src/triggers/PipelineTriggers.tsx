import { useParams } from "react-router";
import { TriggerList } from "./TriggerList";

export function Component() {
  const { pipeline } = useParams();
  return <TriggerList key={pipeline} pipeline={pipeline} />;
}
